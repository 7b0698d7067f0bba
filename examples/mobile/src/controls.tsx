import { Pressable, StyleSheet, Text, TextInput, type TextInputProps } from 'react-native';
import { useColors } from './theme';

interface ButtonProps {
  title: string;
  onPress: () => void;
  filled?: boolean;
  disabled?: boolean;
}

export function Button({ title, onPress, filled, disabled }: ButtonProps) {
  const { accent, onAccent } = useColors();
  return (
    <Pressable
      role="button"
      disabled={disabled}
      onPress={onPress}
      style={({ pressed }) => [
        styles.control,
        { backgroundColor: filled ? accent : undefined, opacity: disabled || pressed ? 0.4 : 1 },
      ]}
    >
      <Text style={[styles.title, { color: filled ? onAccent : accent }]}>{title}</Text>
    </Pressable>
  );
}

export function Field({ style, ...props }: TextInputProps) {
  const { card, text, muted } = useColors();
  return (
    <TextInput
      aria-label={props.placeholder}
      placeholderTextColor={muted}
      style={[styles.control, { backgroundColor: card, color: text, fontSize: 16 }, style]}
      {...props}
    />
  );
}

export function Heading({ children }: { children: string }) {
  return (
    <Text role="heading" style={[styles.heading, { color: useColors().text }]}>
      {children}
    </Text>
  );
}

const styles = StyleSheet.create({
  control: { minHeight: 48, paddingHorizontal: 16, borderRadius: 14, justifyContent: 'center' },
  title: { fontSize: 16, fontWeight: '600', textAlign: 'center' },
  heading: { fontSize: 32, fontWeight: '700', letterSpacing: -0.5 },
});
