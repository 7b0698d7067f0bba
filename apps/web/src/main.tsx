// First, so that its style sheets come before all others.
import '#ui';
import './frame/frame.css';
import { createRoot } from 'react-dom/client';
import { App } from './frame/app.js';
import { ignoreSecondClicks } from './frame/double-click.js';
import { start } from './sign-in/sign-in.js';

start();
ignoreSecondClicks();
createRoot(document.getElementById('root')!).render(<App />);

// It fails without TLS, and where storage is blocked. The app then works, but needs the network to open.
addEventListener('load', () => void navigator.serviceWorker?.register('service-worker.js').catch(() => {}));
