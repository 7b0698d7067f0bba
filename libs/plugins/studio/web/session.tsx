import { History, Images } from 'lucide-react';
import { useRef, useState } from 'react';
import type { Stream } from 'turnback/client';
import { useStream } from 'turnback/react';
import { Button, EmptyState, count, formatTime, showsRecord } from 'turnback/ui';
import { headOf, parametersOf, type Iteration, type studio } from '../kind/index.js';
import { GenerateBar } from './generate-bar.js';
import { describeParameters } from './parameters-dialog.js';
import { IterationPicture } from './picture.js';

const PAGE = 60;

/** One iteration large, beside all of them small. The large one is the current one, unless another is picked. */
export function Session({
  stream,
  canEdit,
}: {
  readonly stream: Stream<typeof studio>;
  readonly canEdit: boolean;
}) {
  const state = useStream(stream)!;
  const head = headOf(state);
  const body = useRef<HTMLDivElement>(null);
  const [shown, setShown] = useState(PAGE);
  // A pick lasts until the head moves, so that the result of an action or an undo is always in view.
  const [pick, setPick] = useState<{ index: number; at: string }>();
  const at = `${head.index}/${head.count}`;
  if (pick && pick.at !== at) setPick(undefined);
  const viewed = pick?.at === at ? pick.index : head.index;
  const newestFirst = Array.from({ length: Math.min(shown, head.count) }, (_, n) => head.count - 1 - n);

  function view(index: number): void {
    setPick({ index, at });
    body.current?.scrollTo({ top: 0 });
  }

  return (
    <>
      {head.count === 0 ? (
        <EmptyState icon={Images} title="No iterations yet">
          Images appear here as they are generated, by you or by an agent.
        </EmptyState>
      ) : (
        <div className="screen-body studio" ref={body}>
          <section
            className="studio-stage"
            aria-label={`Iteration ${viewed}`}
            {...showsRecord('iterations', `${viewed}`)}
          >
            <IterationPicture key={viewed} stream={stream.name} iteration={state.iterations[viewed]!} />
            <div className="row">
              <h2 className="grow" {...showsRecord('head')}>
                Iteration {viewed}
              </h2>
              {viewed === head.index && <span className="badge studio-current">Current</span>}
              {viewed !== head.index && canEdit && (
                <Button
                  icon={History}
                  onClick={() => void stream.run('rollback', { iterationIndex: viewed })}
                >
                  Make current
                </Button>
              )}
            </div>
            <IterationDetails iteration={state.iterations[viewed]!} />
          </section>
          <section className="studio-sheet stack" aria-label="Iterations">
            <h2 className="muted small">{count(head.count, 'iteration')}</h2>
            <ol>
              {newestFirst.map((index) => (
                <li key={index}>
                  <button type="button" aria-pressed={index === viewed} onClick={() => view(index)}>
                    <IterationPicture stream={stream.name} iteration={state.iterations[index]!} small />
                    <span className="row small">
                      <span className={`badge ${index === head.index ? 'studio-current' : ''}`}>{index}</span>
                      <bdi className="clip">{state.iterations[index]!.prompt}</bdi>
                    </span>
                  </button>
                </li>
              ))}
            </ol>
            {head.count > shown && (
              <Button onClick={() => setShown(shown + PAGE)}>Show older iterations</Button>
            )}
          </section>
        </div>
      )}
      {canEdit && <GenerateBar stream={stream} parameters={parametersOf(state)} />}
    </>
  );
}

function IterationDetails({ iteration }: { readonly iteration: Iteration }) {
  const { prompt, parameters, timestamp, service, ignoredParameters } = iteration;
  const facts = [formatTime(timestamp), service, describeParameters(parameters, ignoredParameters)];
  return (
    <div>
      <p className="studio-prompt" dir="auto">
        {prompt}
      </p>
      <p className="muted small">{facts.filter(Boolean).join(' · ')}</p>
    </div>
  );
}
