import { useEffect, useState } from 'react';
import { KeyboardAvoidingView, StatusBar, useColorScheme } from 'react-native';
import { SafeAreaProvider, SafeAreaView } from 'react-native-safe-area-context';
import type { Client } from 'turnback/client';
import { space } from 'turnback/kinds';
import { connect, loadAccount, saveAccount, type Account } from './account';
import { Pairing } from './pairing';
import { Sessions } from './sessions';
import { useColors } from './theme';

export function App() {
  const [account, setAccount] = useState(loadAccount);
  const change = (next: Account | null) => {
    saveAccount(next);
    setAccount(next);
  };
  return (
    <SafeAreaProvider style={{ backgroundColor: useColors().page }}>
      <StatusBar barStyle={useColorScheme() === 'dark' ? 'light-content' : 'dark-content'} />
      <SafeAreaView style={{ flex: 1, width: '100%', maxWidth: 560, alignSelf: 'center' }}>
        <KeyboardAvoidingView behavior="padding" style={{ flex: 1 }}>
          {account ? <SignedIn account={account} onEnd={() => change(null)} /> : <Pairing onPair={change} />}
        </KeyboardAvoidingView>
      </SafeAreaView>
    </SafeAreaProvider>
  );
}

function SignedIn({ account, onEnd }: { account: Account; onEnd: () => void }) {
  const [client, setClient] = useState<Client>();
  useEffect(() => {
    const opened = connect(account);
    setClient(opened);
    // The token was ended, here or elsewhere. Unsent changes stay, and go out when the same user pairs again.
    const watching = opened.status$.subscribe(({ connection }) => {
      if (connection !== 'unauthorized') return;
      watching.unsubscribe();
      void opened.signOut().then(onEnd);
    });
    return () => void opened.close();
  }, [account]);
  return client && <Sessions client={client} list={client.open(account.home, space)} />;
}
