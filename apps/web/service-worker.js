/**
 * Keeps the app's own files, so that it opens with no network. Data never passes through here: the
 * client keeps that in IndexedDB. The build puts `BUILD`, its version and files, above this text.
 */
const CACHE = `turnback-${BUILD.version}`;
const urls = new Set(BUILD.files.map((file) => new URL(file, self.location).href));

/** How long the page may take to come from the network before the kept one is shown. */
const PATIENCE_MS = 1500;

async function install() {
  const cache = await caches.open(CACHE);
  await cache.addAll([...urls]);
  await self.skipWaiting();
}

async function activate() {
  const old = (await caches.keys()).filter((name) => name.startsWith('turnback-') && name !== CACHE);
  await Promise.all(old.map((name) => caches.delete(name)));
  await self.clients.claim();
}

/** The page comes from the network when it can, so an upgraded server never meets an old app. */
async function answer(request, url) {
  const kept = await caches.match(url, { cacheName: CACHE, ignoreVary: true });
  if (!kept) return fetch(request);
  if (request.mode !== 'navigate') return kept;
  const fresh = fetch(request).then(
    (response) => (response.status < 500 ? response : kept),
    () => kept,
  );
  return Promise.race([fresh, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS, kept))]);
}

self.addEventListener('install', (event) => event.waitUntil(install()));
self.addEventListener('activate', (event) => event.waitUntil(activate()));
self.addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const url = origin + pathname;
  if (event.request.method === 'GET' && urls.has(url)) event.respondWith(answer(event.request, url));
});
