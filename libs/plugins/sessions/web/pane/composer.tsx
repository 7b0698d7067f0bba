import { ArrowUp, Paperclip, X } from 'lucide-react';
import {
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useRef,
  useState,
  type DragEvent,
  type KeyboardEvent,
} from 'react';
import type { Direction } from 'turnback/engine';
import { DEFAULT_UNDO_KEYS, matchesKey } from 'turnback/react';
import { IconButton, move, showsRecord, useAtom } from 'turnback/ui';
import { keysOf } from '../keys/bindings.js';
import { cursor, listed } from '../list/selection.js';
import type { SpaceProps } from '../space.js';
import { FileLabel } from './attachment.js';
import { removeFile, sendDraft, useDraftFiles } from './draft-files.js';
import { draftOf, useReturnedText } from './drafts.js';
import { TypingHistory } from './typing-history.js';
import { attachFile, dropUpload, uploads } from './uploads.js';

/** On a phone Enter makes a new line, and the button sends. */
const ENTER_SENDS = matchMedia('(pointer: fine)').matches;

export function Composer({ space, id }: SpaceProps & { readonly id: string }) {
  const draft = draftOf(space.name, id);
  const [text, setText] = useState(() => draft.read() ?? '');
  const typing = useRef(new TypingHistory(text));
  const uploading = useAtom(uploads).filter((each) => each.space === space && each.session === id);
  const files = useDraftFiles(space, id);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const canSend = !uploading.length && (text.trim() !== '' || files.length > 0);

  function show() {
    setText(typing.current.text);
    draft.write(typing.current.text || undefined);
  }

  useReturnedText(draft, (change) => {
    typing.current.edit(change(typing.current.text), 'insertFromPaste', 0);
    show();
  });

  function stepTyping(direction: Direction): boolean {
    const stepped = typing.current.step(direction);
    if (stepped) show();
    return stepped;
  }

  function attach(chosen: FileList | null) {
    for (const file of chosen ?? []) void attachFile(space, id, file);
  }

  function send() {
    if (!canSend) return;
    typing.current = new TypingHistory('');
    show();
    sendDraft(space, id, text, files);
  }

  /** Gives the focus to the session's row, or to the pane where that is out of sight. */
  function leave() {
    box.current!.closest<HTMLElement>('.pane')!.focus();
    if (listed.ids.includes(id)) cursor.set({ id, focus: true });
  }

  /** The undo keys undo the typing first, and then the space's actions. */
  function onKeyDown(event: KeyboardEvent) {
    const pressed = (keys: readonly string[]) => keys.some((key) => matchesKey(event.nativeEvent, key));
    if (ENTER_SENDS ? pressed(['Enter', 'Mod+Enter']) : pressed(['Mod+Enter'])) {
      event.preventDefault();
      return send();
    }
    if (pressed(['Escape'])) return leave();
    // A binding with no modifier is just a letter here.
    if (!event.ctrlKey && !event.metaKey && !event.altKey) return;
    for (const direction of ['undo', 'redo'] as const) {
      const isBound = pressed(keysOf(direction));
      if ((isBound || pressed(DEFAULT_UNDO_KEYS[direction])) && stepTyping(direction))
        return event.preventDefault();
      if (!isBound || !space.history[direction]) continue;
      event.preventDefault();
      // A key that is held down stops where the typing ends.
      if (!event.repeat) move(space, direction);
    }
  }

  // The browser's own undo, as from its Edit menu, would bring back text that has been sent.
  const onBeforeInput = useEffectEvent((event: InputEvent) => {
    if (!event.inputType.startsWith('history')) return;
    event.preventDefault();
    stepTyping(event.inputType === 'historyUndo' ? 'undo' : 'redo');
  });
  useEffect(() => box.current!.addEventListener('beforeinput', onBeforeInput), []);

  // Not every browser can fit a text box to its text by CSS.
  useLayoutEffect(() => {
    if (CSS.supports('field-sizing', 'content')) return;
    const { style } = box.current!;
    style.height = 'auto';
    style.height = `${box.current!.scrollHeight}px`;
  }, [text]);

  function onDrag(event: DragEvent) {
    if (!event.dataTransfer.types.includes('Files')) return;
    event.preventDefault();
    if (event.type === 'drop') attach(event.dataTransfer.files);
  }

  return (
    <div className="composer stack" role="group" aria-label="Composer" onDragOver={onDrag} onDrop={onDrag}>
      {files.length + uploading.length > 0 && (
        <ul className="attachments" aria-label="Attachments">
          {files.map((file) => (
            <li key={file.id} className="chip row" {...showsRecord('items', file.id)}>
              <FileLabel {...file} />
              <IconButton icon={X} label={`Remove ${file.name}`} onClick={() => removeFile(space, file)} />
            </li>
          ))}
          {uploading.map((upload, at) => (
            <li key={at} className="chip row muted" aria-busy>
              <FileLabel name={upload.file.name} />
              <span className="muted small">Uploading…</span>
              <IconButton
                icon={X}
                label={`Cancel uploading ${upload.file.name}`}
                onClick={() => dropUpload(upload)}
              />
            </li>
          ))}
        </ul>
      )}
      <div className="row">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = '';
          }}
        />
        <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current!.click()} />
        <textarea
          ref={box}
          className="grow"
          rows={1}
          dir="auto"
          aria-label="Message"
          placeholder="Write a message"
          value={text}
          onKeyDown={onKeyDown}
          onPaste={({ clipboardData }) => attach(clipboardData.files)}
          onChange={({ target, nativeEvent, timeStamp }) => {
            typing.current.edit(target.value, (nativeEvent as InputEvent).inputType ?? '', timeStamp);
            show();
          }}
        />
        <IconButton look="primary" icon={ArrowUp} label="Send" disabled={!canSend} onClick={send} />
      </div>
    </div>
  );
}
