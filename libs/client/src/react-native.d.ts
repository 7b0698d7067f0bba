/** The part of React Native that the client uses. Only apps that bundle for it have the package. */
declare module 'react-native' {
  export const AppState: {
    addEventListener(type: 'change', listener: (state: string) => void): { remove(): void };
  };
}
