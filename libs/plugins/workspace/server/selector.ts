/** The one place that decides which cards an undo or a redo means. The host asks just before it writes. */
import { Injectable } from '@nestjs/common';
import { isRefusal, refuse, type Direction } from 'turnback/engine';
import { Dispatcher, Reads, parse, type Principal } from 'turnback/plugin';
import { PAGE, TurnbackError } from 'turnback/protocol';
import { workspaceArgs } from '../kind/args.js';
import {
  laterQuery,
  type HistoryArgs,
  type ListedCard,
  type RevertArgs,
  type Selected,
  type SelectedType,
} from '../kind/index.js';
import { Cards, type CardReader } from './cards.js';
import { selectionOf, selectRedo, selectUndo } from './select-changes.js';

/** Who asks, about which workspace. */
interface Request {
  who: Principal;
  stream: string;
  reader: CardReader;
}

@Injectable()
export class Selector {
  constructor(
    private readonly cards: Cards,
    private readonly dispatcher: Dispatcher,
    private readonly reads: Reads,
  ) {}

  async select(who: Principal, stream: string, type: SelectedType, args: unknown): Promise<Selected> {
    const reader = await this.cards.reader(who, stream);
    const selected = await this.choose({ who, stream, reader }, type, args);
    if (isRefusal(selected) || type === 'diff') return selected;
    const later = await reader.list({ ...laterQuery(selected), limit: PAGE.usual + 1 });
    return later.length > PAGE.usual ? selected : { ...selected, later };
  }

  private choose(request: Request, type: SelectedType, args: unknown): Promise<Selected> {
    const { reader } = request;
    switch (type) {
      case 'diff':
      case 'workspace.undo':
        return selectUndo(reader, parse(workspaceArgs['workspace.undo'], args, 'args'), type === 'diff');
      case 'workspace.redo':
        return selectRedo(reader, parse(workspaceArgs[type], args, 'args'));
      case 'history.revert':
        return this.revert(request, parse(workspaceArgs[type], args, 'args'));
      default:
        return this.move(
          request,
          type === 'history.undo' ? 'undo' : 'redo',
          parse(workspaceArgs[type], args, 'args'),
        );
    }
  }

  /** The cards of the entries that the engine would move, by a dry run. */
  private async move(request: Request, direction: Direction, args: HistoryArgs): Promise<Selected> {
    const { who, stream, reader } = request;
    const { entry, steps } = args;
    const nothing = (why: string) => refuse(`nothing_to_${direction}`, `Nothing to ${direction}: ${why}`);
    const forward = direction === 'redo';
    const named = entry === undefined ? undefined : await reader.find(entry);
    const conversation = named
      ? (named.conversation ?? undefined)
      : (args.conversation ?? (await this.latestConversation(request, direction)));
    const type = forward ? 'host.selectRedo' : 'host.selectUndo';
    try {
      const command = { type, args: { entry, steps, conversation }, dryRun: true };
      const { preview = [] } = await this.dispatcher.execute(who, stream, command);
      if (named && named.undone !== forward)
        return nothing(`${entry} is already ${forward ? 'in effect' : 'undone'}`);
      const cards: ListedCard[] = [];
      for (const event of preview) {
        const card = await reader.find(event.entry!);
        if (!card) return nothing('older changes were pruned');
        cards.push(card);
      }
      return selectionOf(cards, { forward });
    } catch (error) {
      if (!(error instanceof TurnbackError)) throw error;
      const { code, detail } = error;
      if (code !== 'invalid' && code !== 'nothing_to_undo' && code !== 'nothing_to_redo') throw error;
      return refuse(code, detail);
    }
  }

  /** Of the conversations that changed files lately, the one whose stack has the newest top. */
  private async latestConversation({ who, stream, reader }: Request, direction: Direction) {
    const cards = await reader.list({ kinds: ['edit', 'command', 'undo', 'redo', 'restore'], limit: 1000 });
    let latest = { conversation: undefined as string | undefined, seq: 0 };
    for (const conversation of new Set(cards.map((card) => card.conversation ?? undefined))) {
      const stacks = await this.reads.history(who, stream, {
        limit: 1,
        args: conversation ? { conversation } : {},
      });
      const seq = stacks[direction][0]?.seq ?? 0;
      if (seq > latest.seq) latest = { conversation, seq };
    }
    return latest.conversation;
  }

  private async revert({ who, stream, reader }: Request, { seq }: RevertArgs): Promise<Selected> {
    const [event] = await this.reads.events(who, stream, Math.max(0, seq - 1), 1);
    if (event?.seq !== seq) return refuse('not_found', `There is no event ${seq}`);
    if (event.entry === undefined) return refuse('conflict', `Event ${seq}, ${event.type}, can't be undone`);
    const card = await reader.find(event.entry);
    const forward = event.kind === 'undo';
    if (!card) return refuse('conflict', `Event ${seq} was pruned, and its files with it`);
    if (card.undone === forward) return selectionOf([card], { forward, revert: seq });
    return { ...refuse('conflict', `Event ${seq} has already been taken back`), folder: card.folder };
  }
}
