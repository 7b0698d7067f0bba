import { DEFAULT_PARAMETERS } from '#kinds/studio/records';
import { OPENAI_KEY, WEB_UI_LOGIN, png, startImageService } from '../../../../test/support/images.js';
import { freePort } from '../../../../test/support/scratch.js';
import { callService } from './image-service.js';
import { SERVICES } from './services.js';

let standIn;
beforeAll(async () => {
  standIn = await startImageService();
});

function generate(options, parameters = {}) {
  standIn.calls.length = 0;
  const request = { prompt: 'A fox', parameters: { ...DEFAULT_PARAMETERS, ...parameters } };
  return callService(SERVICES[options.service], options, request, new AbortController().signal);
}
const openai = (more = {}) => ({ service: 'openai', url: `${standIn.url}/v1`, key: OPENAI_KEY, ...more });
const webUi = (more = {}) => ({ service: 'sd-webui', url: standIn.url, key: WEB_UI_LOGIN, ...more });

test.each([
  ['gpt-image-1', [768, 512], '1536x1024'],
  ['dall-e-3', [512, 900], '1024x1792'],
  ['dall-e-2', [512, 512], '512x512'],
])('%s is asked for the size nearest to %j', async (model, [width, height], size) => {
  const { bytes, parameters, ignoredParameters } = await generate(openai({ model }), { width, height });
  expect(bytes.equals(png(1))).toBe(true);
  expect([standIn.calls[0].size, `${parameters.width}x${parameters.height}`]).toEqual([size, size]);
  expect(ignoredParameters.includes('width')).toBe(parameters.width !== width);
});

test('the web UI follows every parameter, and the seed that it chose is kept', async () => {
  const made = await generate(webUi({ model: 'v1-5' }), { steps: 30, guidance_scale: 12, width: 516 });
  expect(standIn.calls).toEqual([
    {
      prompt: 'A fox',
      width: 512,
      height: 512,
      steps: 30,
      cfg_scale: 12,
      seed: -1,
      override_settings: { sd_model_checkpoint: 'v1-5' },
    },
  ]);
  expect(made).toMatchObject({ parameters: { seed: 31_337, width: 512 }, ignoredParameters: ['width'] });
  expect((await generate(webUi(), { seed: 0 })).parameters.seed).toBe(0);
});

test('a failure names its cause, never the key, and says whether it may have cost money', async () => {
  const failure = async (options, answer?) => {
    if (answer) standIn.next.push(() => answer);
    const { message, mayBeCharged } = await generate(options).catch((error) => error);
    return `${mayBeCharged ? 'paid' : 'free'}: ${message}`;
  };
  expect(await failure(openai({ key: 'sk-wrong' }))).toMatch(/^free.*401.*TURNBACK_IMAGE_KEY$/);
  expect(await failure(openai(), [400, { error: { message: `Rejected ${OPENAI_KEY}` } }])).toMatch(
    /Rejected \[key]$/,
  );
  expect(await failure(openai(), [504, '<html>'])).toMatch(/^paid.*504: Gateway Timeout/);
  expect(await failure(openai(), [200, { data: [] }])).toMatch(/^paid.*sent no image/);
  expect(await failure(webUi({ key: undefined }))).toMatch(/^free.*--api-auth/);
  expect(await failure(webUi({ url: `${standIn.url}/ui` }))).toMatch(/^free.*start it with --api/);
  expect(await failure(webUi(), [500, { error: 'Oom', detail: '', errors: 'Out of memory' }])).toMatch(
    /Out of memory/,
  );
  expect(await failure(webUi({ url: `http://127.0.0.1:${await freePort()}` }))).toMatch(/^free.*unreachable/);
});
