const EVERY_INSTANCE = 1_000_000_000;

/**
 * The request that puts `fields` to /predict, about `{ dataset }` or about an upload.
 * Looking is not serving, so nothing is recorded unless `fields` ask for it.
 */
export function prediction({ dataset, file, labels, query }, fields) {
  const asked = { record: false, ...fields };
  if (dataset) return { path: "predict", json: { ...asked, dataset } };
  return { path: "predict", query: { ...asked, ...query }, file, labels };
}

export function explanation(bags, model, index, outcome) {
  return prediction(bags, { model, outcome, indices: [index], explain: EVERY_INSTANCE });
}
