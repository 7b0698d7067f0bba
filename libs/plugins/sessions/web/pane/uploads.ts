/** The files on their way into a draft. They are kept outside the composer, which may be left and opened again. */
import { Atom, rest, toastError } from 'turnback/ui';
import type { SpaceStream } from '../space.js';
import { addToDraft } from './draft-files.js';

const MOST_BYTES = 100 * 1024 * 1024;

interface Upload {
  readonly space: SpaceStream;
  readonly session: string;
  readonly file: File;
}

export const uploads = new Atom<readonly Upload[]>([]);

// Closing the page would lose them, so the browser asks first.
const warn = (event: Event) => event.preventDefault();
uploads.subscribe(() =>
  (uploads.value.length ? addEventListener : removeEventListener)('beforeunload', warn),
);

/** Its file won't be attached, even if its bytes arrive. */
export const dropUpload = (upload: Upload) => uploads.set(uploads.value.filter((each) => each !== upload));

async function send({ space, file }: Upload): Promise<string> {
  if (file.size > MOST_BYTES) throw new Error('An attachment may be at most 100 MiB.');
  if (!isSecureContext) throw new Error('Attaching files needs the app to be opened over HTTPS.');
  return rest().upload(space.name, new Uint8Array(await file.arrayBuffer()));
}

export async function attachFile(space: SpaceStream, session: string, file: File): Promise<void> {
  const upload = { space, session, file };
  const { name, type, size } = file;
  uploads.set([...uploads.value, upload]);
  try {
    const blob = await send(upload);
    if (uploads.value.includes(upload)) addToDraft(space, session, [{ blob, name, type, size }]);
  } catch (error) {
    if (uploads.value.includes(upload)) toastError(`Couldn’t attach “${name}”`)(error);
  }
  dropUpload(upload);
}
