import { execFileSync } from 'node:child_process';
import { chmodSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { once } from 'node:events';
import { join } from 'node:path';
import { findProgram, runTethered } from '../programs.js';
import { freePort, ROOT, tempFolder, waitFor } from '../scratch.js';

export const NGINX = findProgram('nginx');

/** Makes a throwaway certificate in a folder, and returns the settings that use it. */
function certificateIn(folder) {
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost';
  execFileSync('openssl', `${request} -keyout key.pem -out cert.pem`.split(' '), {
    cwd: folder,
    stdio: 'pipe',
  });
  return `ssl_certificate ${folder}/cert.pem; ssl_certificate_key ${folder}/key.pem`;
}

/**
 * Runs the deployment's own proxy settings before these nodes, with only addresses and paths changed.
 * With `tls`, they are also changed as the operations guide says.
 */
export async function startNginx(nodes, { tls = false } = {}) {
  const [folder, port] = [tempFolder(), await freePort()];
  chmodSync(folder, 0o755);
  const settings = readFileSync(join(ROOT, 'deploy/nginx.conf'), 'utf8')
    .replaceAll('/tmp/', `${folder}/`)
    .replace('listen 8080', `listen 127.0.0.1:${port}${tls ? ` ssl; ${certificateIn(folder)}` : ''}`)
    .replace(/server node2:.*/, '')
    .replace(/server node1:4747(.*)/, (_, rest) =>
      nodes.map((node) => `server 127.0.0.1:${node.port}${rest}`).join('\n'),
    );
  writeFileSync(join(folder, 'nginx.conf'), settings);
  const nginx = runTethered(NGINX, ['-e', 'stderr', '-p', folder, '-c', 'nginx.conf', '-g', 'daemon off;']);
  const listens = () => {
    const socket = connect(port, '127.0.0.1');
    return once(socket, 'connect').then(
      () => socket.destroy(),
      () => false,
    );
  };
  await waitFor('nginx to start', async () => !nginx.running || (await listens()));
  if (nginx.running) return { url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}`, port };
  if (/already in use/.test(nginx.stderr)) return startNginx(nodes, { tls });
  throw new Error(`nginx did not start: ${nginx.stderr}`);
}
