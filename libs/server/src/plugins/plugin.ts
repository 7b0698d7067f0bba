import type { DynamicModule, Type } from '@nestjs/common';
import type { JsonObject, Kind, Refusal } from '#engine';
import type { Tool } from '#mcp/tool';
import type { Identity } from '#protocol';
import type { Sender } from '../dispatch/queued-command.js';
import type { Projection } from '../projections/projection.js';
import type { AnyRemote } from '../remote/remote.js';

/** What a sign-in hook can do. It acts as the user who signed in. */
export interface SigningIn {
  readonly user: string;
  /** Makes a stream, with the user as its owner, unless it exists. */
  ensure(stream: string): Promise<void>;
  /** Runs a command. Rejects with a `TurnbackError`. */
  execute(stream: string, command: { type: string; args?: object; id?: string }): Promise<unknown>;
}

/** A product that is built on the server. Every part but the name is optional. */
export interface Plugin {
  /** Its migrations and sign-ins are stored under this name, so it never changes. */
  readonly name: string;
  readonly kinds?: readonly Kind[];
  /** Its routes and services. */
  readonly module?: Type | DynamicModule;
  /** SQL scripts. Each runs once, in order; a released one never changes. Tables in the schema `turnback` are backed up. */
  readonly migrations?: readonly string[];
  /** By name. A name is stored, and is shared with the app and other plug-ins, so start it with the plug-in's. */
  readonly projections?: Readonly<Record<string, Projection>>;
  /** The actions of one of its kinds that a remote worker carries out. */
  readonly remote?: AnyRemote;
  /** Served at `/mcp`. A function is called at the first MCP request, which keeps its imports out of start-up. */
  readonly tools?: readonly Tool[] | (() => Promise<readonly Tool[]>);
  /** One of its kinds. Each user gets a stream of it at their first sign-in, as their `home`. */
  readonly homeKind?: string;
  /** More fields for `GET /v1/me` and the `welcome` frame. */
  identity?(user: string): JsonObject;
  /** Runs before a user's first request. It may run again after a failure, or on two nodes at once. */
  onFirstSignIn?(signingIn: SigningIn): Promise<unknown>;
  /** May refuse a command for one of its kinds' streams before it is queued. */
  guard?(sender: Sender, stream: string, command: { type: string; args: unknown }): Refusal | undefined;
  /** What an erasure of one of its streams can't reach, as a sentence for the admin. */
  readonly beyondErasure?: string;
  /** Its records name each blob that they need by its hash, so an erasure keeps no others. Default false. */
  readonly namesBlobsByHash?: boolean;
}

/** The plug-in that brings a kind. */
export function pluginOf(plugins: readonly Plugin[], kind: string): Plugin | undefined {
  return plugins.find(({ kinds }) => kinds?.some(({ name }) => name === kind));
}

/** A user, with what the plug-ins say of them. */
export function identityOf(
  plugins: readonly Plugin[],
  { actor: user, home }: { actor: string; home?: string },
): Identity {
  return Object.assign({ user, home }, ...plugins.map((plugin) => plugin.identity?.(user)), {
    user,
  }) as Identity;
}
