/** The image services, each as its own API describes it. */
import type { Parameters } from '#kinds/studio/records';
import { jsonIn, type ImageService, type ImageServiceOptions } from './image-service.js';

type Size = Pick<Parameters, 'width' | 'height'>;

const sizes = (...names: string[]): Size[] =>
  names.map((name) => ({ width: parseInt(name), height: Number(name.split('x')[1]) }));

/** The sizes of each family of models. Any other model is sent the size as it was asked for. */
const OPENAI_SIZES = {
  'gpt-image-': sizes('1024x1024', '1536x1024', '1024x1536'),
  'dall-e-3': sizes('1024x1024', '1792x1024', '1024x1792'),
  'dall-e-2': sizes('256x256', '512x512', '1024x1024'),
};

/** The closest in shape, and then in area. */
function nearest(wanted: Size, offered: Size[]): Size {
  const apart = (measure: (size: Size) => number) => (a: Size, b: Size) =>
    Math.abs(Math.log(measure(a) / measure(wanted))) - Math.abs(Math.log(measure(b) / measure(wanted)));
  const [byShape, byArea] = [apart((s) => s.width / s.height), apart((s) => s.width * s.height)];
  return offered.toSorted((a, b) => byShape(a, b) || byArea(a, b))[0]!;
}

const altered = (asked: Size, sent: Size) =>
  (['width', 'height'] as const).filter((n) => asked[n] !== sent[n]);

const openai: ImageService = {
  title: 'The OpenAI images API',
  url: 'https://api.openai.com/v1',
  translate({ prompt, parameters }, { key, model = 'gpt-image-1' }) {
    const offered = Object.entries(OPENAI_SIZES).find(([family]) => model.startsWith(family))?.[1];
    const { width, height } = offered ? nearest(parameters, offered) : parameters;
    // The GPT models always answer in base64, and refuse to be asked to.
    const format = model.startsWith('gpt-image-') ? undefined : 'b64_json';
    return {
      path: '/images/generations',
      authorization: key && `Bearer ${key}`,
      body: { model, prompt, n: 1, size: `${width}x${height}`, response_format: format },
      model,
      parameters: { ...parameters, width, height },
      ignored: [...altered(parameters, { width, height }), 'steps', 'guidance_scale', 'seed'],
    };
  },
  read: (answer) => ({
    image: (answer as { data?: { b64_json?: unknown }[] } | undefined)?.data?.[0]?.b64_json,
  }),
  explain: (status, answer) =>
    // Its own words for this one quote a part of the key.
    status === 401
      ? 'it does not accept the server’s TURNBACK_IMAGE_KEY'
      : (answer as { error?: { message?: unknown } } | undefined)?.error?.message,
};

/** Stable Diffusion draws in cells of this many pixels. */
const CELL = 8;

const sdWebUi: ImageService = {
  title: 'The Stable Diffusion web UI',
  url: 'http://127.0.0.1:7860',
  translate({ prompt, parameters }, { key, model }) {
    const inCells = (pixels: number) => Math.max(CELL, pixels - (pixels % CELL));
    const size = { width: inCells(parameters.width), height: inCells(parameters.height) };
    const { steps, guidance_scale: cfg_scale, seed } = parameters;
    const override_settings = model && { sd_model_checkpoint: model };
    return {
      path: '/sdapi/v1/txt2img',
      authorization: key && `Basic ${Buffer.from(key).toString('base64')}`,
      body: { prompt, ...size, steps, cfg_scale, seed: seed ?? -1, override_settings },
      model,
      parameters: { ...parameters, ...size },
      ignored: altered(parameters, size),
    };
  },
  read(answer) {
    // `info` is JSON within a string, and holds the seed that -1 came to.
    const { images, info = '' } = (answer ?? {}) as { images?: unknown[]; info?: string };
    return { image: images?.[0], seed: (jsonIn(info) as { seed?: unknown } | undefined)?.seed };
  },
  explain(status, answer) {
    if (status === 401) return 'set TURNBACK_IMAGE_KEY to the user:password of its --api-auth';
    if (status === 404) return 'it has no API there; start it with --api';
    const { detail, errors, error } = (answer ?? {}) as Record<string, unknown>;
    return Array.isArray(detail) ? JSON.stringify(detail) : detail || errors || error;
  },
};

export const SERVICES: Record<ImageServiceOptions['service'], ImageService> = { openai, 'sd-webui': sdWebUi };
