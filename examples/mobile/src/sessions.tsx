import { useEffect, useState } from 'react';
import { FlatList, StyleSheet, Text, View } from 'react-native';
import { newId, type Client, type Status } from 'turnback/client';
import type { Session } from 'turnback/kinds';
import { useHistory, useStatus, useStream } from 'turnback/react';
import { Button, Field, Heading } from './controls';
import { Row, type List } from './row';
import { useColors } from './theme';

/** The sessions that aren't put away: pinned ones first, then by position. */
function shownIds({ sessions }: { sessions: Record<string, Session> }): string[] {
  return Object.entries(sessions)
    .filter(([, { archived, closed, snoozedUntil }]) => !archived && !closed && !snoozedUntil)
    .sort(([, a], [, b]) => Number(b.pinned) - Number(a.pinned) || (a.position < b.position ? -1 : 1))
    .map(([id]) => id);
}

function describe({ connection, pending }: Status): string {
  if (connection === 'online') return pending ? 'Saving…' : 'Up to date';
  const state = connection === 'connecting' ? 'Connecting…' : 'Offline';
  return pending ? `${state} · ${pending} ${pending === 1 ? 'change' : 'changes'} waiting` : state;
}

export function Sessions({ client, list }: { client: Client; list: List }) {
  const colors = useColors();
  const ids = useStream(list, shownIds);
  const status = useStatus(client);
  const { nextUndo, nextRedo } = useHistory(list);
  const [title, setTitle] = useState('');
  const [problem, setProblem] = useState('');

  // A change that waited offline may be refused much later, so these listen to the client and not to one command.
  useEffect(() => {
    const watching = client.refusals$.subscribe(({ label, error }) =>
      setProblem(`${label}: ${error.detail}`),
    );
    watching.add(
      client.moves$.subscribe(({ kind, label, outcome }) => {
        if (outcome !== 'applied')
          setProblem(`Couldn't ${kind} all of this, as it has changed since: ${label}`);
      }),
    );
    return () => watching.unsubscribe();
  }, [client]);

  const add = () => {
    if (!title.trim()) return;
    void list.run('session.create', { id: newId(), title: title.trim() });
    setTitle('');
  };
  // The server then ends the socket, and the app goes back to pairing.
  const signOut = () =>
    void client.rest.json('DELETE', '/sign-in').catch((error: Error) => setProblem(error.message));

  const isOnline = status.connection === 'online';
  const warning = problem || status.storageError;
  return (
    <View style={styles.screen}>
      <View style={styles.line}>
        <View style={styles.wide}>
          <Heading>Sessions</Heading>
          <Text role="status" style={{ color: isOnline ? colors.muted : colors.warning }}>
            {describe(status)}
          </Text>
        </View>
        <Button title="Sign out" disabled={!isOnline || status.pending > 0} onPress={signOut} />
      </View>
      <View style={styles.line}>
        <Field
          placeholder="New session"
          style={styles.wide}
          value={title}
          onChangeText={setTitle}
          onSubmitEditing={add}
        />
        <Button filled title="Add" disabled={!title.trim()} onPress={add} />
      </View>
      <FlatList
        role="list"
        data={ids}
        keyExtractor={(id) => id}
        renderItem={({ item }) => <Row list={list} id={item} />}
        contentContainerStyle={{ gap: 8 }}
      />
      <Text style={{ color: colors.muted, textAlign: 'center' }}>
        {ids && (ids.length ? 'Swipe a session left to archive it' : 'No sessions yet')}
      </Text>
      {!!warning && (
        <View style={[styles.line, styles.bar, { backgroundColor: colors.card }]}>
          <Text role="alert" style={[styles.wide, { color: colors.warning }]}>
            {warning}
          </Text>
          {!!problem && <Button title="Dismiss" onPress={() => setProblem('')} />}
        </View>
      )}
      <View style={[styles.line, styles.bar, { backgroundColor: colors.card }]}>
        <Text numberOfLines={2} style={[styles.wide, { color: nextUndo ? colors.text : colors.muted }]}>
          {nextUndo?.label ?? 'Nothing to undo'}
        </Text>
        <Button title="Redo" disabled={!nextRedo} onPress={() => void list.redo()} />
        <Button filled title="Undo" disabled={!nextUndo} onPress={() => void list.undo()} />
      </View>
    </View>
  );
}

const styles = StyleSheet.create({
  screen: { flex: 1, gap: 14, padding: 16 },
  line: { flexDirection: 'row', alignItems: 'center', gap: 8 },
  wide: { flex: 1, minWidth: 0 },
  bar: { padding: 8, paddingLeft: 16, borderRadius: 20 },
});
