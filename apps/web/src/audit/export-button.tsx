import { Download } from 'lucide-react';
import type { MouseEvent } from 'react';
import { Button, rest, toastError } from '#ui';

/** Has the browser itself download the export of one stream, or of all, so that the page never holds it. */
export function ExportButton({ stream }: { readonly stream?: string }) {
  async function download({ detail: clicks }: MouseEvent) {
    if (clicks > 1) return;
    const { path } = await rest().json<{ path: string }>('POST', '/admin/export/links', {
      streams: stream ? [stream] : [],
    });
    Object.assign(document.createElement('a'), { href: path, download: '' }).click();
  }
  return (
    <Button icon={Download} onClick={(event) => void download(event).catch(toastError('Couldn’t export'))}>
      Export
    </Button>
  );
}
