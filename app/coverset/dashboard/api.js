// Calls to the public API. Paths are relative, so a proxy may serve everything under a prefix.

import { askForKey, currentKey } from "./key.js";

export class ApiError extends Error {
  constructor({ detail, code, location }) {
    super(detail);
    this.code = code;
    this.location = location;
  }
}

/** An integer label past 2^53 keeps its digits, as text. */
const keepDigits = (_, value, { source } = {}) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && source ? source : value;

async function send(path, options) {
  try {
    const response = await fetch(path, options);
    return { response, text: await response.text() };
  } catch (error) {
    options.signal?.throwIfAborted();
    throw new ApiError({ detail: `The request did not get through: ${error.message}. Is the server running?` });
  }
}

/** `body` is a FormData, or anything else to send as JSON. */
export async function call(method, path, { body, signal } = {}) {
  const key = currentKey();
  const { response, text } = await send(path, {
    method,
    signal,
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: body instanceof FormData ? body : JSON.stringify(body),
  });
  if (response.ok) return JSON.parse(text, keepDigits);
  if (response.headers.get("Content-Type") !== "application/problem+json") {
    throw new ApiError({ detail: `The server answered ${response.status} ${response.statusText}.` });
  }
  const problem = JSON.parse(text);
  const needsKey = ["unauthorized", "forbidden"].includes(problem.code);
  if (needsKey && (key !== currentKey() || (await askForKey(problem.detail)))) {
    return call(method, path, { body, signal });
  }
  throw new ApiError(problem);
}

export const get = (path, signal) => call("GET", path, { signal });

export const modelPath = (name, rest = "") => `models/${encodeURIComponent(name)}${rest}`;

/** A route of one version, by number, so that the answer is about the version on the screen. */
export const versionPath = (version, route) => modelPath(version.model, `/${route}?version=${version.version}`);
