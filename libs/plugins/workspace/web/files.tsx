/** The files on a card: their names, their diffs, and what can be done with one. */
import { Copy, FileText } from 'lucide-react';
import { useCallback, useState, type ReactNode } from 'react';
import { isContent } from 'turnback/files/model';
import {
  Button,
  LineCounts,
  Notice,
  PatchView,
  count,
  formatBytes,
  openDialog,
  readChange,
  rest,
  toast,
  toastError,
  useLoaded,
  usePatch,
} from 'turnback/ui';
import { REASONS, fileCountOf, isLost, type Card, type CardFile } from '../kind/index.js';
import { Disclosure } from './disclosure.js';
import { FileDialog } from './file-dialog.js';
import type { WorkspaceProps } from './use-workspace.js';

/** How many files show at first, and how many more at each press. */
const [FIRST, PAGE] = [8, 100];

interface FileProps extends WorkspaceProps {
  readonly file: CardFile;
}

/** A path. When it is too long, the folders are truncated before the file name. */
export function Path({ path }: { readonly path: string }) {
  const cut = path.lastIndexOf('/') + 1;
  return (
    <span className="path" title={path} dir="ltr">
      {cut > 0 && <span className="clip muted">{path.slice(0, cut)}</span>}
      <span className="clip">{path.slice(cut)}</span>
    </span>
  );
}

const unsavedSide = ({ before, after }: CardFile) =>
  [before, after].find((side) => side?.type === 'uncaptured');

/** Why the server has no diff of a file, if it has none. */
function whyNoDiff(file: CardFile): string | undefined {
  if (file.private) return 'This file is ignored or a likely secret, so its contents stay on its machine.';
  const side = unsavedSide(file);
  return (
    side && `This file is uncaptured (${REASONS[side.reason]}), so there is no copy to show or put back.`
  );
}

/** What happened to a file, besides its lines. */
function remarkOn(file: CardFile): string | undefined {
  if (file.merged) return 'Merged';
  if (file.private) return 'Private';
  if (file.movedTo) return 'Moved';
  if (unsavedSide(file)) return isLost(file) ? 'Lost' : 'Uncaptured';
  return file.before ? (file.after ? undefined : 'Deleted') : 'New';
}

/** A file's name and lines, as the parts of a row. */
export function FileFacts({ file }: Pick<FileProps, 'file'>) {
  const remark = remarkOn(file);
  return (
    <>
      <Path path={file.path} />
      {remark && <span className="badge">{remark}</span>}
      <LineCounts added={file.added ?? 0} removed={file.removed ?? 0} />
    </>
  );
}

function Patch({ workspace, file }: FileProps) {
  const { value, failure, size, ask } = usePatch(workspace.name, file);
  if (value) return <PatchView patch={value.patch} />;
  if (failure) return <Notice tone="warning">The diff can’t be shown. {failure}</Notice>;
  if (!ask) return <p className="diff-note muted">Loading…</p>;
  return (
    <Button look="quiet" onClick={ask}>
      Show the diff ({formatBytes(size)})
    </Button>
  );
}

export function FileDiff(props: FileProps) {
  const why = whyNoDiff(props.file);
  return why ? <p className="diff-note muted">{why}</p> : <Patch {...props} />;
}

/** Copy patch and View file, for a file whose bytes the server has. */
export function FileButtons({ workspace, file }: FileProps) {
  if (whyNoDiff(file)) return undefined;
  async function copy() {
    if (!isSecureContext) throw new Error('Browsers allow that only over HTTPS');
    // Safari allows the write only during the press, so it is given the patch as a promise.
    const patch = readChange(workspace.name, file).then(
      (read) => new Blob([read.patch], { type: 'text/plain' }),
    );
    await navigator.clipboard.write([new ClipboardItem({ 'text/plain': patch })]);
    toast('Patch copied');
  }
  const content = [file.after, file.before].find(isContent)!;
  const view = (
    <FileDialog stream={workspace.name} path={file.path} content={content} deleted={!file.after} />
  );
  return (
    <>
      <Button icon={Copy} onClick={() => void copy().catch(toastError('Couldn’t copy the patch'))}>
        Copy patch
      </Button>
      <Button icon={FileText} onClick={() => openDialog(view)}>
        View file
      </Button>
    </>
  );
}

interface FileListProps extends WorkspaceProps {
  readonly card: Card;
  /** The card is a preview, so some of the bytes that it names are still only on the host. */
  readonly isPreview?: boolean;
}

/** All of a card's files, a part at a time. Each opens to its diff. */
export function FileList({ workspace, card, isPreview }: FileListProps): ReactNode {
  const { files: inline = [], more } = card;
  const [shown, setShown] = useState(FIRST);
  const readAll = useCallback(
    async () => new Response(await rest().download(workspace.name, more!.blob)).json() as Promise<CardFile[]>,
    [workspace, more],
  );
  const { value: all, failure } = useLoaded(more && shown > inline.length ? readAll : undefined);
  const files = [...inline, ...(all?.slice(inline.length) ?? [])].slice(0, shown);
  const left = fileCountOf(card) - files.length;
  return (
    <ul className="file-list">
      {files.map((file) => (
        <li key={file.path}>
          {isPreview ? (
            <div className="line row">
              <FileFacts file={file} />
            </div>
          ) : (
            <Disclosure summary={<FileFacts file={file} />}>
              <FileDiff workspace={workspace} file={file} />
              <div className="card-actions">
                <FileButtons workspace={workspace} file={file} />
              </div>
            </Disclosure>
          )}
        </li>
      ))}
      {left > 0 && (
        <li>
          {failure || (isPreview && shown >= inline.length) ? (
            <p className="line row muted">and {count(left, 'more file')}</p>
          ) : (
            <button
              type="button"
              className="line row muted"
              onClick={() => setShown(Math.min(shown + PAGE, isPreview ? inline.length : Infinity))}
            >
              Show more ({count(left, 'file')} left)
            </button>
          )}
        </li>
      )}
    </ul>
  );
}
