import { usageFailure } from '#local/failure';
import type { ServerOptions } from '#server';

/** The image service that the `TURNBACK_IMAGE_…` variables choose, if any. */
export function imageServiceIn(value: (name: string) => string | undefined): ServerOptions['imageService'] {
  const service = value('TURNBACK_IMAGE_SERVICE')?.toLowerCase();
  if (!service) return undefined;
  if (service !== 'openai' && service !== 'sd-webui') {
    throw usageFailure('TURNBACK_IMAGE_SERVICE must be openai or sd-webui.');
  }
  const [url, key, model] = ['URL', 'KEY', 'MODEL'].map((name) => value(`TURNBACK_IMAGE_${name}`));
  if (url && !(/^https?:\/\/[^@?#]+$/.test(url) && URL.canParse(url))) {
    throw usageFailure(
      'TURNBACK_IMAGE_URL must be an address like http://127.0.0.1:7860.',
      'A user and password go in TURNBACK_IMAGE_KEY.',
    );
  }
  if (service === 'openai' && !(key ? /^[!-~]+$/.test(key) : url)) {
    throw usageFailure('TURNBACK_IMAGE_SERVICE=openai needs an API key in TURNBACK_IMAGE_KEY.');
  }
  return { service, url: url?.replace(/\/+$/, ''), key, model };
}
