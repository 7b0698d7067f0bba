import { useColorScheme } from 'react-native';

const LIGHT = {
  page: '#f3f5f4',
  card: '#ffffff',
  text: '#1b1b22',
  muted: '#62626f',
  accent: '#0f766e',
  onAccent: '#ffffff',
  good: '#15803d',
  warning: '#a1480b',
};

const DARK: typeof LIGHT = {
  page: '#111116',
  card: '#202029',
  text: '#f1f1f5',
  muted: '#a0a0ae',
  accent: '#5eead4',
  onAccent: '#111116',
  good: '#4ade80',
  warning: '#fbbf24',
};

export const useColors = () => (useColorScheme() === 'dark' ? DARK : LIGHT);
