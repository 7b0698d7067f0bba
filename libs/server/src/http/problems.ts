import { STATUS_CODES } from 'node:http';
import { Catch, Inject, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { Logger } from 'pino';
import { COMMAND_LIMITS, TurnbackError, problemOf, type Problem } from '#protocol';
import { logFault } from '../scheduler.js';
import { UNAVAILABLE } from '../dispatch/stream-queue.js';
import { OPTIONS, type Options } from '../options.js';

export const TOO_LARGE = problemOf({
  code: 'too_large',
  detail: `A command may be at most 1 MiB (${COMMAND_LIMITS.bytes} bytes)`,
});

/** What to tell a caller about an exception. An internal error's message goes to the log only. */
export function problemFor(error: unknown, logger: Logger): Problem {
  if (error instanceof TurnbackError) return problemOf(error);
  const {
    status,
    statusCode = status,
    message = '',
  } = error as { status?: number; statusCode?: number; message?: string };
  if (statusCode === 413) return TOO_LARGE;
  if (statusCode === 415)
    return problemOf({ code: 'invalid', detail: 'Send the body as Content-Type: application/json' });
  if (statusCode && statusCode < 500)
    return problemOf({ code: statusCode === 404 ? 'not_found' : 'invalid', detail: message });
  logFault(logger, 'A request failed', error);
  const isBug = [TypeError, RangeError, SyntaxError, ReferenceError].some((type) => error instanceof type);
  return problemOf(
    isBug ? { code: 'internal', detail: 'The server failed; its log has the cause' } : UNAVAILABLE,
  );
}

/** Answers with an RFC 9457 problem. */
export function sendProblem(reply: FastifyReply, problem: Problem): void {
  const { status } = problem;
  if (status === 401) reply.header('www-authenticate', 'Bearer');
  if (status === 429 || status === 503) reply.header('retry-after', '1');
  // Fastify would close the connection, and a client that is still sending would see that, and not the refusal.
  if (status === 413 && reply.raw.shouldKeepAlive) reply.header('connection', 'keep-alive');
  const body = { type: 'about:blank', title: STATUS_CODES[status], ...problem };
  reply.status(status).type('application/problem+json').send(JSON.stringify(body));
}

@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(@Inject(OPTIONS) private readonly options: Options) {}

  catch(error: unknown, host: ArgumentsHost): void {
    sendProblem(host.switchToHttp().getResponse(), problemFor(error, this.options.logger));
  }
}
