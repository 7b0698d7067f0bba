import { memo, useMemo, useState } from 'react';
import { Animated, PanResponder, Platform, StyleSheet, Text, View } from 'react-native';
import type { Stream } from 'turnback/client';
import { isLive, type space } from 'turnback/kinds';
import { useStream } from 'turnback/react';
import { useColors } from './theme';

export type List = Stream<typeof space>;

/** How far left a row must be dragged to archive it. */
const ARCHIVE_DISTANCE = 96;

/** One session. It renders again only when that session changes. */
export const Row = memo(({ list, id }: { list: List; id: string }) => {
  const colors = useColors();
  const session = useStream(list, ({ sessions }) => sessions[id]);
  const [offset] = useState(() => new Animated.Value(0));
  const archive = () => void list.run('session.archive', { ids: [id] });
  const swipe = useMemo(() => {
    const settle = () =>
      Animated.spring(offset, { toValue: 0, useNativeDriver: Platform.OS !== 'web' }).start();
    return PanResponder.create({
      onMoveShouldSetPanResponder: (_, { dx, dy }) => -dx > 8 && -dx > Math.abs(dy),
      onPanResponderTerminationRequest: () => false,
      onPanResponderMove: (_, { dx }) => offset.setValue(Math.min(dx, 0)),
      onPanResponderTerminate: settle,
      onPanResponderRelease(_, { dx }) {
        settle();
        if (-dx > ARCHIVE_DISTANCE) archive();
      },
    });
  }, [list, id]);
  if (!session) return null;
  const backdrop = offset.interpolate({ inputRange: [-24, 0], outputRange: [1, 0], extrapolate: 'clamp' });
  return (
    <View
      role="listitem"
      accessible
      aria-label={session.title}
      accessibilityActions={[{ name: 'archive', label: 'Archive' }]}
      onAccessibilityAction={archive}
      style={styles.row}
    >
      <Animated.View
        aria-hidden
        style={[styles.backdrop, { backgroundColor: colors.accent, opacity: backdrop }]}
      >
        <Text style={[styles.title, { color: colors.onAccent }]}>Archive</Text>
      </Animated.View>
      <Animated.View
        {...swipe.panHandlers}
        style={[styles.card, { backgroundColor: colors.card, transform: [{ translateX: offset }] }]}
      >
        <View style={[styles.dot, { backgroundColor: isLive(session) ? colors.good : colors.muted }]} />
        <Text numberOfLines={2} selectable={false} style={[styles.title, { flex: 1, color: colors.text }]}>
          {session.title}
        </Text>
        {session.pinned && <Text style={{ color: colors.muted }}>Pinned</Text>}
      </Animated.View>
    </View>
  );
});

const styles = StyleSheet.create({
  row: { borderRadius: 14, overflow: 'hidden' },
  backdrop: { position: 'absolute', inset: 0, alignItems: 'flex-end', justifyContent: 'center', padding: 20 },
  card: { flexDirection: 'row', alignItems: 'center', gap: 12, minHeight: 60, padding: 16, borderRadius: 14 },
  dot: { width: 8, height: 8, borderRadius: 4 },
  title: { fontSize: 16, fontWeight: '500' },
});
