/** Each supported agent's hook protocol: its events, its output format and its settings file. */

/** What a hook event means to the recorder. `ask` is a permission prompt. */
export type HookPhase = 'prompt' | 'before' | 'ask' | 'after' | 'subagentStart' | 'subagentStop' | 'stop';

/** What to tell an agent, and its user. There is no way to say "allow": that would skip the user's own prompt. */
export interface HookReply {
  context?: string;
  warning?: string;
  denial?: string;
}

export interface HookProtocol {
  title: string;
  events: Record<string, HookPhase>;
  /** Its tools that write one file, each with the input that names the file. */
  editors: Record<string, string>;
  /** Its tool whose `command` is a patch of any number of files. */
  patcher?: string;
  shells: string[];
  /** Its tool whose response says that a subagent went into the background. Without one, every subagent does. */
  launcher?: string;
  /** Its tool that ends a subagent, with no other event. */
  closer?: string;
  /** The field of a stop event that holds the agent's final reply. */
  replyField: string;
  deny(reason: string, event: string): object;
  settings: {
    /** The project's settings file. The user's own has the same path below their home folder. */
    file: string;
    /** The file at the top of a git repository that it reads even when it is started in a subfolder. */
    inherited?: string;
    /** The variable that moves the user's own file, and its path below it. */
    userHome: [variable: string, file: string];
    /** The variable that tells a hook where the agent was started. Without one, the hook runs there. */
    startVariable?: string;
    comments: boolean;
    /** It skips a file that starts with a byte order mark, so an edit takes the mark out. */
    dropBom?: boolean;
    /** A second, in the unit of its timeouts. */
    second: number;
    /** The seconds that it allows some events at most. */
    timeouts?: Record<string, number>;
  };
  /** What the user must do before it runs the hooks. */
  trust?: string;
}

const denyTool = (permissionDecisionReason: string, hookEventName: string) => ({
  hookSpecificOutput: { hookEventName, permissionDecision: 'deny', permissionDecisionReason },
});

export const HOOK_PROTOCOLS = {
  'claude-code': {
    title: 'Claude Code',
    events: {
      UserPromptSubmit: 'prompt',
      PreToolUse: 'before',
      PostToolUse: 'after',
      PostToolUseFailure: 'after',
      PermissionRequest: 'ask',
      SubagentStart: 'subagentStart',
      Stop: 'stop',
      StopFailure: 'stop',
      Interrupt: 'stop',
      SessionEnd: 'stop',
    },
    editors: { Write: 'file_path', Edit: 'file_path', MultiEdit: 'file_path', NotebookEdit: 'notebook_path' },
    shells: ['Bash', 'PowerShell'],
    launcher: 'Agent',
    replyField: 'last_assistant_message',
    deny: denyTool,
    settings: {
      file: '.claude/settings.json',
      inherited: '.claude/settings.local.json',
      userHome: ['CLAUDE_CONFIG_DIR', 'settings.json'],
      startVariable: 'CLAUDE_PROJECT_DIR',
      comments: false,
      second: 1,
    },
  },
  codex: {
    title: 'Codex CLI',
    events: {
      UserPromptSubmit: 'prompt',
      PreToolUse: 'before',
      PostToolUse: 'after',
      SubagentStart: 'subagentStart',
      SubagentStop: 'subagentStop',
      Stop: 'stop',
      Interrupt: 'stop',
      SessionEnd: 'stop',
    },
    editors: {},
    patcher: 'apply_patch',
    shells: ['Bash'],
    closer: 'multi_agent_v1close_agent',
    replyField: 'last_assistant_message',
    deny: denyTool,
    settings: {
      file: '.codex/hooks.json',
      inherited: '.codex/hooks.json',
      userHome: ['CODEX_HOME', 'hooks.json'],
      comments: false,
      dropBom: true,
      second: 1,
      timeouts: { Interrupt: 3, SessionEnd: 3 },
    },
    trust:
      'Codex skips hooks silently until you trust them. Start `codex` here, trust the project, and then trust each hook in `/hooks`.',
  },
  gemini: {
    title: 'Gemini CLI',
    events: {
      BeforeAgent: 'prompt',
      BeforeTool: 'before',
      AfterTool: 'after',
      AfterAgent: 'stop',
      SessionEnd: 'stop',
    },
    editors: { write_file: 'file_path', replace: 'file_path' },
    shells: ['run_shell_command'],
    replyField: 'prompt_response',
    deny: (reason) => ({ decision: 'deny', reason }),
    settings: {
      file: '.gemini/settings.json',
      userHome: ['GEMINI_CLI_HOME', '.gemini/settings.json'],
      startVariable: 'GEMINI_PROJECT_DIR',
      comments: true,
      second: 1000,
    },
    trust:
      'Gemini CLI runs hooks only in a folder that you have trusted. It asks when you start `gemini` here.',
  },
} satisfies Record<string, HookProtocol>;

export type AgentName = keyof typeof HOOK_PROTOCOLS;

/** A reply as the JSON that an agent reads, or nothing if there is nothing to say. */
export function outputOf(
  protocol: HookProtocol,
  event: string,
  { context, warning, denial }: HookReply,
): string {
  const takesContext = !['stop', 'ask'].includes(protocol.events[event] ?? '');
  const output = {
    ...(warning && { systemMessage: warning }),
    ...(context &&
      takesContext && { hookSpecificOutput: { hookEventName: event, additionalContext: context } }),
    ...(denial && protocol.deny(denial, event)),
  };
  return Object.keys(output).length ? `${JSON.stringify(output)}\n` : '';
}

/** What both the user and the agent are told when changes are not being saved. */
export function notRecording(cause: string): HookReply {
  const warning = `Turnback is not recording, so changes made now may not be undoable. ${cause}`;
  return { warning, context: `${warning} Tell the user before you change more files.` };
}

/** A hook's input, or nothing if it is not an object in JSON. */
export function parseInput(bytes: Uint8Array): Record<string, unknown> | undefined {
  try {
    const input: unknown = JSON.parse(new TextDecoder().decode(bytes));
    return typeof input === 'object' && input !== null ? (input as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}

/** The open folders of Cursor, if the input is from it. Cursor runs Claude Code's hooks with input of its own. */
export function cursorRoots(input: Record<string, unknown>): string[] | undefined {
  const { cursor_version: version, workspace_roots: roots, conversation_id: conversation } = input;
  if (!version && !(roots && conversation)) return undefined;
  return [roots, input.cwd].flat().filter((root): root is string => typeof root === 'string' && root !== '');
}
