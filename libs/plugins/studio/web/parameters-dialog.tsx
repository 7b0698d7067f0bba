import { useState } from 'react';
import type { Stream } from 'turnback/client';
import { Dialog, DialogForm, Field } from 'turnback/ui';
import {
  PARAMETER_NAMES,
  PARAMETER_RANGES,
  showParameter,
  type Parameters,
  type studio,
} from '../kind/index.js';

const LABELS: Record<keyof Parameters, string> = {
  width: 'Width',
  height: 'Height',
  steps: 'Steps',
  guidance_scale: 'Guidance',
  seed: 'Seed',
};

/** Parameters in a line. The size is always told, since it is recorded as the service applied it. */
export function describeParameters(parameters: Parameters, ignored: readonly string[] = []): string {
  const told = (['steps', 'guidance_scale', 'seed'] as const)
    .filter((name) => parameters[name] !== null && !ignored.includes(name))
    .map((name) => `${LABELS[name].toLowerCase()} ${showParameter(name, parameters[name])}`);
  return [`${parameters.width} × ${parameters.height}`, ...told].join(' · ');
}

export interface ParametersProps {
  readonly stream: Stream<typeof studio>;
  readonly parameters: Parameters;
}

/** Sends only the fields that were edited, so an agent's change to another meanwhile stays. */
export function ParametersDialog(props: ParametersProps & { readonly initial?: Partial<Parameters> }) {
  const { stream, parameters, initial = {} } = props;
  const [edited, setEdited] = useState(initial);
  return (
    <Dialog title="Parameters" description="For this session’s next images. A change can be undone.">
      <DialogForm
        action="Save"
        onSubmit={() => stream.run('parameter_change', { parameters: edited })}
        filledIn={<ParametersDialog {...props} initial={edited} />}
      >
        <div className="studio-parameters">
          {PARAMETER_NAMES.map((name) => (
            <Field
              key={name}
              label={LABELS[name]}
              type="number"
              min={PARAMETER_RANGES[name][0]}
              max={PARAMETER_RANGES[name][1]}
              step={name === 'guidance_scale' ? 'any' : 1}
              required={name !== 'seed'}
              placeholder={name === 'seed' ? 'Random' : undefined}
              defaultValue={{ ...parameters, ...initial }[name] ?? ''}
              onText={(value) => setEdited({ ...edited, [name]: value ? Number(value) : null })}
            />
          ))}
        </div>
      </DialogForm>
    </Dialog>
  );
}
