import { z } from 'zod';
import { id, numberThat, oneOf, sha256, text } from 'turnback/protocol/checks';
import { PICTURE_TYPES } from './picture.js';
import { PARAMETER_NAMES, PARAMETER_RANGES, PROMPT_LIMIT, type Parameters } from './records.js';

function inRange(name: keyof Parameters, whole = true) {
  const [least, most] = PARAMETER_RANGES[name];
  return numberThat(
    (value) => value >= least && value <= most && (!whole || Number.isInteger(value)),
    `a ${whole ? 'whole ' : ''}number from ${least} to ${most}`,
  ).optional();
}

const parameters = z.strictObject(
  {
    width: inRange('width'),
    height: inRange('height'),
    steps: inRange('steps'),
    guidance_scale: inRange('guidance_scale', false),
    seed: inRange('seed').nullable(),
  },
  {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `“${issue.keys[0]}” is not a parameter; they are ${PARAMETER_NAMES.join(', ')}`
        : 'must be an object',
  },
);

const prompt = z.object({
  prompt: text(PROMPT_LIMIT),
  /** For this iteration only, on top of the session's. */
  parameters: parameters.optional(),
});

/** A request to call the server's image service. One that repeats a `requestId` gets the first result. */
export const GenerateArgs = prompt.extend({ requestId: id.optional() });

export const studioArgs = {
  generate: prompt.extend({
    image: z.strictObject({ blob: sha256, mimeType: oneOf(PICTURE_TYPES) }).optional(),
    service: text(128).optional(),
    ignoredParameters: z
      .array(oneOf(PARAMETER_NAMES), 'must be a list of the names of parameters')
      .optional(),
  }),
  parameter_change: z.object({ parameters }),
  rollback: z.object({ iterationIndex: numberThat(Number.isInteger, 'a whole number') }),
};

export type Args<T extends keyof typeof studioArgs> = z.infer<(typeof studioArgs)[T]>;

/** How a request to generate is going. */
export type GenerationStatus = z.infer<typeof GenerationStatus>;
export const GenerationStatus = z.object({
  status: z.enum(['running', 'done', 'cancelled', 'failed']).describe('An unknown request counts as failed'),
  mayBeCharged: z.boolean().optional().describe('Whether the service may charge although no image came'),
  detail: z.string().optional().describe('Why it failed, if this node made the call within the last hour'),
});
