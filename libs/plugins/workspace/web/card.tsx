/** Any card but a message, as it shows in a conversation or in the Changes panel. */
import { ArchiveRestore, CircleStop, GitBranch, ShieldCheck, ShieldX } from 'lucide-react';
import { memo } from 'react';
import { InlineCode, Notice, formatTime, me } from 'turnback/ui';
import { fileCountOf, labelFor, listOf, type Card, type ListedCard } from '../kind/index.js';
import { BranchButtons } from './branch.js';
import { ChangeCard, isChange } from './change-card.js';
import { FileList } from './files.js';
import type { WorkspaceProps } from './use-workspace.js';
import Markdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';

/** An agent's Markdown loads no images and can't navigate this page. HTML in it stays text. */
const ELEMENTS: Components = {
  img: ({ alt, src }) => <span>{alt || src}</span>,
  a: ({ href = '', children }) =>
    /^https?:/i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
  input: ({ checked }) => <span>{checked ? '☑' : '☐'}</span>,
  ...Object.fromEntries(['h1', 'h2', 'h3', 'h4', 'h5', 'h6'].map((heading) => [heading, 'strong'])),
};

/** Longer text takes too long to parse again as it streams, and is shown as it is. */
const FORMATTED_AT_MOST = 30_000;

const Prose = memo(function Prose({ text }: { readonly text: string }) {
  return (
    <div className="prose" dir="auto">
      {text.length > FORMATTED_AT_MOST ? (
        <p>{text}</p>
      ) : (
        <Markdown remarkPlugins={[remarkGfm]} components={ELEMENTS}>
          {text}
        </Markdown>
      )}
    </div>
  );
});

export const CardView = memo(function CardView({
  workspace,
  card,
}: WorkspaceProps & { readonly card: ListedCard }) {
  if (isChange(card)) return <ChangeCard workspace={workspace} card={card} />;
  switch (card.kind) {
    case 'reply':
      return <Prose text={card.text} />;
    case 'warning':
      return (
        <Notice tone="warning">
          <InlineCode text={card.label} />
        </Notice>
      );
    case 'permission':
      return (
        <p className="aside">
          {card.allowed ? <ShieldCheck /> : <ShieldX />}
          {card.by === me().user ? 'You' : card.by} {card.allowed ? 'allowed' : 'denied'}: {card.title}
        </p>
      );
    case 'branch':
      return <BranchCard workspace={workspace} card={card} />;
    case 'resume':
      return <ResumeCard card={card} />;
    default:
      return (
        <p className="aside">
          <CircleStop /> {labelFor(me().user, card)}
        </p>
      );
  }
});

function BranchCard({ workspace, card }: WorkspaceProps & { readonly card: Card<'branch'> }) {
  if (card.event !== 'left' && !fileCountOf(card)) {
    return (
      <p className="aside">
        <GitBranch /> {card.label}
      </p>
    );
  }
  return (
    <article className="card report" aria-label={card.label}>
      <p className="line row">
        <GitBranch />
        <span className="grow">{card.label}</span>
      </p>
      {card.text && (
        <div className="card-notes">
          <Prose text={card.text} />
        </div>
      )}
      <div className="opened">
        <FileList workspace={workspace} card={card} />
        <div className="card-actions">
          <BranchButtons workspace={workspace} id={card.branch} />
        </div>
      </div>
    </article>
  );
}

function ResumeCard({ card }: { readonly card: Card<'resume'> }) {
  const [headline, ...losses] = card.label.split(' · ');
  const details = Object.entries({
    Restarted: listOf(card.restarted, Infinity),
    'Not saved': listOf(card.unsavedPaths, 10, card.unsaved + card.unsavedFolders),
    Dropped: listOf(card.secrets, Infinity),
    'Stopped on resume': listOf(card.stopped, Infinity),
  }).filter(([, names]) => names);
  return (
    <article className="card report" aria-label="Back after a break">
      <p className="line row">
        <ArchiveRestore />
        <span className="grow">
          <strong>{headline}</strong>
          {losses.map((loss) => ` · ${loss}`)}
        </span>
        <time className="muted small" dateTime={card.at}>
          {formatTime(card.at)}
        </time>
      </p>
      {details.length > 0 && (
        <dl className="facts opened card-notes">
          {details.map(([name, names]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd className="mono">{names}</dd>
            </div>
          ))}
        </dl>
      )}
    </article>
  );
}
