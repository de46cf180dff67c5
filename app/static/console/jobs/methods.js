// The methods of a job and their parameters, in words.

const SOLVER = {
  max_iter: "The most rounds.",
  tol: "Stop once a round gains less than this share.",
};
const DICTIONARY = {
  n_codewords: "How many codewords to learn.",
  c1: "The penalty on the weights.",
  c2: "The penalty on the codewords.",
  ...SOLVER,
};
const SVM = { lambda1: "The weight of the loss.", ...SOLVER };
const DSVM = {
  n_atoms: "How many atoms the tasks share.",
  lambda2: "The penalty on the weights.",
  gamma: "The penalty on the size of each task's mixture of atoms.",
  variance_floor: "The least variance of a weight.",
  ...SVM,
};

export const METHODS = new Map(
  Object.entries({
    auto: {
      title: "Automatic",
      about: "Needs no tuning, and reports whether adapting helped.",
      params: {},
    },
    dtc: {
      title: "DTC",
      about: "Keeps the source, and learns new codewords beside it.",
      params: DICTIONARY,
    },
    dictionary: {
      title: "Dictionary",
      about: "Learns codewords, and weights on each one's best match.",
      params: DICTIONARY,
    },
    dsvm: { title: "D-SVM", about: "Learns the tasks or sites together.", params: DSVM },
    mdsvm: {
      title: "MD-SVM",
      about: "D-SVM, with the tasks drawn towards their mean.",
      params: { lambda3: "How strongly the tasks are drawn together.", ...DSVM },
    },
    svm: { title: "SVM", about: "An independent SVM for each task: the baseline.", params: SVM },
    upload: { title: "Uploaded" },
    import: { title: "Imported" },
  }),
);

export const METHODS_OF = {
  adapt: ["auto", "dtc", "dsvm", "mdsvm"],
  train: ["dictionary", "dsvm", "mdsvm", "svm"],
};

export const methodName = (method) => METHODS.get(method)?.title ?? method;
