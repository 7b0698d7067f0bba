import './studio.css';
import { Images, Plus } from 'lucide-react';
import { useState } from 'react';
import { isStreamName } from 'turnback/protocol';
import {
  Button,
  Dialog,
  DialogForm,
  Field,
  Notice,
  StreamList,
  StreamScreen,
  hrefOf,
  navigate,
  openDialog,
  rest,
  useRoute,
} from 'turnback/ui';
import { studio } from '../kind/index.js';
import { Session } from './session.js';

function NewSession() {
  const [text, setText] = useState('');
  const name = text.trim().replace(/\s+/g, '-');
  const stream = `${studio.name}:${name}`;
  const isValid = isStreamName(stream);
  const create = () =>
    rest()
      .command(stream, { type: 'stream.create' })
      .then(() => navigate(hrefOf('studio', name)));
  return (
    <Dialog title="New session" description="An MCP client opens it by this name.">
      <DialogForm action="Start" disabled={!isValid} onSubmit={create}>
        <Field label="Name" data-autofocus value={text} onText={setText} />
        {name && !isValid && (
          <Notice tone="danger">
            Use up to 128 letters without accents, digits, spaces, dots, “_” and “-”.
          </Notice>
        )}
      </DialogForm>
    </Dialog>
  );
}

/** `#/studio` lists the user's studio sessions, and `#/studio/<sessionId>` shows one. */
export default function StudioScreen() {
  const [, name] = useRoute();
  if (name) {
    return (
      <StreamScreen kind={studio} name={name}>
        {(stream, canEdit) => <Session stream={stream} canEdit={canEdit} />}
      </StreamScreen>
    );
  }
  const create = (
    <Button icon={Plus} onClick={() => openDialog(<NewSession />)}>
      New session
    </Button>
  );
  return (
    <StreamList
      title="Studio"
      kind={studio.name}
      icon={Images}
      actions={create}
      empty="No studio sessions yet"
    >
      Start one here, or connect an MCP client with <code>turnback mcp</code>. Its images appear as they are
      made.
    </StreamList>
  );
}
