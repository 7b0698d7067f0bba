import type { Type } from '@nestjs/common';

/** The modules that build on the core. */
export const FEATURES: Type[] = [];
