import { DEVICE_HEADER, deviceHeader, deviceIn } from './device.js';

test.each(['laptop', 'Zoë’s 手机 📱', '100% mine', 'a%20b'])('the device %s keeps its name', (name) => {
  const value = deviceHeader(name)[DEVICE_HEADER];
  expect(value).toMatch(/^[ -~]+$/);
  expect(deviceIn(value)).toBe(name);
  expect(deviceIn(Buffer.from(name).toString('latin1'))).toBe(name);
});

test('a name in Latin-1, as fetch sends it, is kept too', () => {
  expect(deviceIn('Zoë')).toBe('Zoë');
});
