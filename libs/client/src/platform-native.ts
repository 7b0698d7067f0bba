/** `platform.ts` for React Native, which has neither a page's events nor `crypto`. */
import { sha256 } from '@noble/hashes/sha2.js';
import { AppState } from 'react-native';
import type * as platform from './platform.js';

export const watchDevice: typeof platform.watchDevice = ({ resume }) => {
  const subscription = AppState.addEventListener('change', (state) => state === 'active' && resume());
  return () => subscription.remove();
};

export const sha256Of: typeof platform.sha256Of = async (bytes) => sha256(bytes);
