import { FileText } from 'lucide-react';
import { useEffect, useState } from 'react';
import { fetchBlob, formatBytes, saveBlob, toastError } from 'turnback/ui';
import type { Attachment } from '../../kind/records.js';

/** Shown in the page. SVG is not: opened in a tab of its own, it could run script as the app. */
const PICTURE = /^image\/(png|jpeg|gif|webp|avif)$/;
const PICTURE_BYTES = 20e6;

export type Described = Omit<Exclude<Attachment, string>, 'item'>;

/** A file's icon, name and size, for inside a `.chip`. */
export function FileLabel({ name = 'Attachment', size }: Partial<Described>) {
  return (
    <>
      <FileText />
      <bdi className="clip">{name}</bdi>
      {size !== undefined && <span className="muted small">{formatBytes(size)}</span>}
    </>
  );
}

interface SentProps {
  readonly stream: string;
  readonly attachment: Attachment;
}

/** A sent file, which a click saves. A picture is shown. */
export function SentAttachment({ stream, attachment }: SentProps) {
  const file = typeof attachment === 'string' ? { blob: attachment } : attachment;
  const { blob, type = '', size = 0, name = 'Attachment' } = file;
  const [picture, setPicture] = useState<string>();

  useEffect(() => {
    if (!PICTURE.test(type) || size > PICTURE_BYTES) return;
    // If it fails to load, only its name is shown, and a click on that reports the error.
    const loading = fetchBlob(stream, blob, type).then(
      (bytes) => URL.createObjectURL(bytes),
      () => undefined,
    );
    void loading.then(setPicture);
    return () => void loading.then((url) => url && URL.revokeObjectURL(url));
  }, [stream, blob, type, size]);

  return (
    <div className="sent-file">
      {picture && <img src={picture} alt={name} onError={() => setPicture(undefined)} />}
      <button
        type="button"
        className="chip row"
        title="Download"
        onClick={() =>
          void saveBlob(stream, blob, file.name).catch(toastError(`Couldn’t download “${name}”`))
        }
      >
        <FileLabel {...file} />
      </button>
    </div>
  );
}
