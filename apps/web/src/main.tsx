import './styles/base.css';
import { createRoot } from 'react-dom/client';
import { start } from './account/sign-in.js';
import { App } from './frame/app.js';

start();
createRoot(document.getElementById('root')!).render(<App />);

// It fails without TLS, and where storage is blocked. The app then works, but needs the network to open.
addEventListener('load', () => void navigator.serviceWorker?.register('service-worker.js').catch(() => {}));
