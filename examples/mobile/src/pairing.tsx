import { useState } from 'react';
import { Text, View } from 'react-native';
import { pair, type Account } from './account';
import { Button, Field, Heading } from './controls';
import { useColors } from './theme';

export function Pairing({ onPair }: { onPair: (account: Account) => void }) {
  const { muted, warning } = useColors();
  const [link, setLink] = useState('');
  const [problem, setProblem] = useState('');
  const [isPairing, setPairing] = useState(false);
  const submit = () => {
    if (isPairing) return;
    setPairing(true);
    pair(link).then(onPair, (error: Error) => {
      setProblem(error.message);
      setPairing(false);
    });
  };
  return (
    <View style={{ flex: 1, justifyContent: 'center', gap: 14, padding: 24 }}>
      <Heading>Pair this device</Heading>
      <Text style={{ color: muted, fontSize: 16, lineHeight: 23 }}>
        Choose “Pair a device” in Turnback, or run “turnback pair”, and paste the link here.
      </Text>
      <Field
        placeholder="Pairing link"
        inputMode="url"
        autoCapitalize="none"
        autoCorrect={false}
        value={link}
        onChangeText={setLink}
        onSubmitEditing={submit}
      />
      <Button filled title="Pair" disabled={isPairing || !link} onPress={submit} />
      <Text role="alert" style={{ color: warning, minHeight: 40 }}>
        {problem}
      </Text>
    </View>
  );
}
