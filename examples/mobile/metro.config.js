const { getDefaultConfig } = require('expo/metro-config');

const config = getDefaultConfig(__dirname);
// On the web, expo-sqlite is WebAssembly.
config.resolver.assetExts.push('wasm');

module.exports = config;
