import { CloudOff } from 'lucide-react';
import { useStatus } from '#react';
import { me } from '../account/account.js';
import { keepError } from '../account/kept.js';
import { Notice, count, useStore } from '../ui/index.js';

const WORDS = {
  online: 'Connected',
  connecting: 'Connecting…',
  offline: 'Offline',
  unauthorized: 'Signed out',
  closed: 'Closed',
};

export function ConnectionState() {
  const { connection } = useStatus(me().client);
  return (
    <div className={`connection row small muted ${connection}`} role="status" aria-label="Connection">
      <span>{WORDS[connection]}</span>
      <span className="clip">{me().user}</span>
    </div>
  );
}

/** Says, above every screen, when changes can't be sent or can't be kept. */
export function Banners() {
  const { connection, pending, storageError } = useStatus(me().client);
  const unkept = useStore(keepError) ?? storageError;
  return (
    <div className="banners">
      {connection === 'offline' && (
        <Notice tone="warning" icon={CloudOff}>
          Offline.{' '}
          {pending ? `${count(pending, 'change')} waiting to sync.` : 'Changes will sync when you reconnect.'}
        </Notice>
      )}
      {unkept && (
        <Notice tone="danger">{unkept.replace(/\.?$/, '.')} A reload may lose unsent changes.</Notice>
      )}
    </div>
  );
}
