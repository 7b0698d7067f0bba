import { useId } from 'react';

interface SwitchProps {
  readonly title: string;
  /** A line on what it does. */
  readonly covers: string;
  readonly checked: boolean;
  readonly disabled?: boolean;
  readonly onChange: (on: boolean) => void;
}

/** A setting that is on or off. */
export function Switch({ title, covers, onChange, ...rest }: SwitchProps) {
  const id = useId();
  return (
    <div className="setting row">
      <div className="grow">
        <label htmlFor={id}>{title}</label>
        <span id={`${id}-covers`} className="muted small">
          {covers}
        </span>
      </div>
      <input
        id={id}
        className="switch"
        type="checkbox"
        role="switch"
        aria-describedby={`${id}-covers`}
        onChange={(event) => onChange(event.target.checked)}
        {...rest}
      />
    </div>
  );
}
