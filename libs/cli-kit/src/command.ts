import type { Command } from 'commander';

/** What a command's file exports. */
export interface CommandModule {
  /** Adds the arguments, options, subcommands and action. `--json` and `--help` are added for it. */
  define(command: Command): void;
  /** Handles the usual call without loading the parser, for a command that must start fast. False if it didn't. */
  shortcut?(args: string[]): Promise<boolean>;
}

/** A line of the command table: enough for `turnback --help` without loading the command. */
export interface CommandEntry {
  name: string;
  summary: string;
  /** Shown by `--help`, after `turnback`. A subcommand shows those that begin with its name. */
  examples: string[];
  load(): Promise<CommandModule>;
  /** A hint that this command may have been meant, when the command `name` was run without its argument. */
  suggest?(name: string): Promise<string | undefined>;
}
