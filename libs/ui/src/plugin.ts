import type { LucideIcon } from 'lucide-react';
import type { ComponentType } from 'react';
import type { ExternalToast } from 'sonner';
import type { Refused, Stream } from '#client';
import type { Kind } from '#engine';
import type { UndoKeys } from '#react';

/** A screen, with its link in the navigation. */
export interface Screen {
  /** The first part of its address. It reads the rest with `useRoute`. */
  readonly path: string;
  readonly title: string;
  readonly icon: LucideIcon;
  /** Make it `lazy`, so that it is downloaded when it is first opened. */
  readonly Component: ComponentType;
}

/** What a plug-in adds to the web app. Every part but the name is optional. */
export interface WebPlugin {
  /** It is shown only if the server has a plug-in of this name, and those that it `requires`. */
  readonly name: string;
  readonly requires?: readonly string[];
  readonly screens?: readonly Screen[];
  /** Shown when the address names no screen. */
  readonly DefaultScreen?: ComponentType;
  /** Goes above the screens' links. It is `active` while the default screen is shown. */
  readonly Navigation?: ComponentType<{ readonly active: boolean }>;
  /** Buttons at the bottom of the navigation. */
  readonly NavigationFooter?: ComponentType;
  /** Sections of the settings dialog. */
  readonly Settings?: ComponentType;
  /** Mounted on every screen, as for global shortcuts. */
  readonly Overlay?: ComponentType;
  /** A hook that gives the undo keys, and the stream that they act on when the screen has none. */
  readonly useUndoDefaults?: () => { readonly keys: UndoKeys; readonly stream?: Stream<Kind> };
  /** Called for every refused command. What it returns overrides the options of the error toast. */
  readonly onRefusal?: (refused: Refused) => ExternalToast | undefined;
  /** By kind: rewords an action's label for the screen, where the kind words it for programs. */
  readonly labels?: Readonly<Record<string, (label: string) => string>>;
  /** By kind: why an undo skipped a record as `invalid`. The text follows the record's name. */
  readonly invalidSkips?: Readonly<Record<string, string>>;
}
