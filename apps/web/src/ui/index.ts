/** The parts that every screen is made of. */
import './controls.css';
import './overlays.css';

export * from './button.js';
export * from './dialog.js';
export * from './format.js';
export * from './menu.js';
export * from './notices.js';
export * from './store.js';
export * from './switch.js';
export * from './toast.js';
