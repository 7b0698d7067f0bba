import { SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Stream } from '#client';
import type { Kind } from '#engine';
import { isStreamName } from '#protocol';
import { useStatus } from '#react';
import { EmptyState, messageOf } from '../controls/index.js';
import { ScreenHeader } from '../screen/header.js';
import { hrefOf, useRoute } from '../screen/route.js';
import { MoveButton, useUndoTarget } from '../undo/controls.js';
import { useAskAgain, useCanEdit, useOpenStream } from './hooks.js';

interface StreamScreenProps<K extends Kind> {
  readonly kind: K;
  readonly name: string;
  /** Rendered once the stream has a state. */
  readonly children: (stream: Stream<K>, canEdit: boolean) => ReactNode;
}

/** The screen of one stream: it is live while this is shown, and the undo keys and buttons act on it. */
export function StreamScreen<K extends Kind>(props: StreamScreenProps<K>) {
  const { kind, name } = props;
  return isStreamName(`${kind.name}:${name}`) ? <Opened key={name} {...props} /> : <Missing name={name} />;
}

function Opened<K extends Kind>({ kind, name, children }: StreamScreenProps<K>) {
  const [screen = ''] = useRoute();
  const stream = useOpenStream(`${kind.name}:${name}`, kind);
  const ofAnyKind = stream as unknown as Stream<Kind>;
  useUndoTarget(ofAnyKind);
  useAskAgain(stream);
  const { loaded, error } = useStatus(stream);
  const canEdit = useCanEdit(ofAnyKind);

  if (error)
    return <Missing name={name} reason={error.code === 'not_found' ? undefined : messageOf(error)} />;
  return (
    <div className="screen">
      <ScreenHeader title={name} back={hrefOf(screen)}>
        {canEdit && <MoveButton stream={ofAnyKind} direction="undo" />}
        {canEdit && <MoveButton stream={ofAnyKind} direction="redo" />}
        {loaded && !canEdit && <span className="badge">View only</span>}
      </ScreenHeader>
      {loaded ? children(stream, canEdit) : <p className="screen-body muted">Loading…</p>}
    </div>
  );
}

function Missing({ name, reason }: { readonly name: string; readonly reason?: string }) {
  const [screen = ''] = useRoute();
  return (
    <div className="screen">
      <ScreenHeader title={name} back={hrefOf(screen)} />
      <EmptyState icon={SearchX} title="Not found">
        {reason ?? 'It doesn’t exist, or it hasn’t been shared with you.'}
      </EmptyState>
    </div>
  );
}
