import { Model, type SavedModel } from '../model.js';
import { Texts } from './texts.js';

/** A model that can decide edits of text, and their undo. A plain `Model` can only fold them. */
export function modelWithTexts(saved?: SavedModel): Model {
  const model = new Model(saved);
  model.texts = new Texts(model, saved?.texts);
  return model;
}
