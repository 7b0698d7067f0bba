import { writeFiles } from './workspace.js';

const turn = (part) =>
  JSON.stringify({
    method: 'generateContentStream',
    response: [{ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }] }],
  });

/**
 * Sets a home up for Gemini CLI with no network, which trusts one folder.
 * Its file `model` writes a.txt, makes any `replacement`, runs `command` and stops.
 */
export function prepareGemini(home, command, trusted, replacement?) {
  writeFiles(home, {
    '.gemini/settings.json': JSON.stringify({
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      security: { auth: { selectedType: 'gemini-api-key' } },
    }),
    '.gemini/trustedFolders.json': JSON.stringify({ [trusted]: 'TRUST_FOLDER' }),
    model: [
      { functionCall: { name: 'write_file', args: { file_path: 'a.txt', content: 'new\n' } } },
      ...(replacement ? [{ functionCall: { name: 'replace', args: replacement } }] : []),
      { functionCall: { name: 'run_shell_command', args: { command } } },
      { text: 'Both are done.' },
    ]
      .map(turn)
      .join('\n'),
  });
}
