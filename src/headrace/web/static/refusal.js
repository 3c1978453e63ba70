/** An answer that says why not. Any other error means that no answer came. */
export class Refusal extends Error {
  constructor({ message, code }) {
    super(message);
    this.code = code;
  }
}

export const orRefusal = (answer) =>
  answer.catch((error) => (error instanceof Refusal ? error : Promise.reject(error)));
