import { Images } from 'lucide-react';
import { lazy } from 'react';
import type { WebPlugin } from 'turnback/ui';

export const studio: WebPlugin = {
  name: 'studio',
  screens: [{ path: 'studio', title: 'Studio', icon: Images, Component: lazy(() => import('./screen.js')) }],
  labels: { studio: (label) => label.replace(/^(Changed .*)guidance_scale/, '$1guidance') },
};
