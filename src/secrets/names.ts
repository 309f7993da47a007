// Tests for the names of credentials in variables, headers, fields and URL parameters. Each use has its own test:
// one that only hides a value can be broad, but one that replaces a value or lets it differ in replay must be narrow.

import { memoByText } from "../base/memo.ts";
import { KEY_VARIABLES } from "../protocol/providers.ts";

const named = (pattern: RegExp, except?: RegExp): NameTest =>
  memoByText((name) => pattern.test(name) && !except?.test(name));

type NameTest = (name: string) => boolean;

/** The names of environment variables. */
export const variable = {
  /** Its value is a secret, however short. */
  isPassword: named(/(PASSWORD|PASSWD|PASSPHRASE|SECRET|_PASS|_PWD|_PW|_PIN)_?\d*$/i),
  /** Its value is a secret if it is long or looks like one. */
  maybeSecret: named(
    /(^|_)(\w*KEY|\w*TOKEN|PASS|PWD(?<!^PWD)|PAT|AUTH|DSN|COOKIE|JWT|SALT|BEARER)S?\d*(_|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|AUTHORIZATION|CONNECTION_STRING/i,
  ),
  /** Its value is no secret, though it may look generated. */
  isPublic: named(/MODEL|DEPLOYMENT|(^|_)(ID|NAME|VERSION|REGION|HOST|PATH|DIR|FILE|BUCKET|SHA|COMMIT)$/i),
  /** The key of a model provider or a tracing service. */
  isModelKey: (name: string): boolean =>
    KEY_VARIABLES.includes(name) ||
    /^(GOOGLE|TOGETHER|TOGETHER_AI|COHERE|CO|FIREWORKS|CEREBRAS|PERPLEXITY|VOYAGE|LANGSMITH|LANGCHAIN)_API_KEY$|^(ANTHROPIC_AUTH_TOKEN|OPENAI_ADMIN_KEY)$/.test(
      name,
    ),
  /** A credential for a remote service. Passwords are left out, since a database on this machine needs them. */
  isRemoteCredential: named(
    /(KEY|TOKEN|SECRET|CREDENTIALS?|_PAT|KEY_ID)S?_?\d*$|^(AZURE|AWS|GOOGLE|ARM)_.*(PASSWORD|CONNECTION_STRING)|_CUSTOM_HEADERS$/i,
  ),
  /** Such as `AWS_BEARER_TOKEN_BEDROCK`, but not a setting about a credential, such as `TOKEN_URL`. */
  maybeRemoteCredential: named(
    /(^|_)((API)?KEY|TOKEN|SECRET|CREDENTIALS?)_/i,
    /_(URL|URI|ENDPOINT|HOST|FILE|PATH|DIR|NAME|PREFIX|HEADER|TYPE|LIMIT|TTL)$|^GIT_CONFIG_/i,
  ),
  /** It tells a cloud SDK where to get credentials. */
  leadsToCredential: named(
    /^(AWS_(DEFAULT_)?PROFILE|AWS_(WEB_IDENTITY|CONTAINER|ROLE)_\w+|AZURE_(FEDERATED_TOKEN_FILE|CLIENT_CERTIFICATE_PATH)|(MSI|IDENTITY)_(ENDPOINT|HEADER))$/,
  ),
} satisfies Record<string, NameTest>;

/** For a header, a field or a URL parameter. `keyword`, `author`, `sort_key` and `pageToken` are not credentials. */
export const namesCredential: NameTest = named(
  /(key|token|secret|password|passwd|credentials?|signature|cookie|authorization|connection_string|key_?string)\d*$|(^|[-_])(auth|sig|pwd|pass)$/i,
  /(sort|page|next|cursor|continuation|sync|idempotency|cache|partition|websocket)[-_]?(key|token)$/i,
);

/** The lower-case names of headers. A request's values are kept by an allow-list, and a response's by a deny-list. */
export const header = {
  isHarmlessInRequest: named(
    /^(accept(-encoding|-language)?|content-(type|length)|connection|host|user-agent|sec-fetch-mode|anthropic-(version|beta)|openai-beta|ai-language-model-[a-z-]+|ai-gateway-protocol-version|x-stainless-[a-z-]+)$/,
  ),
  holdsSession: named(/session([-_]?id)?$/),
  /** The name of a cookie that keeps a client logged in. */
  isLoginCookie: named(/sess|(^|[-_.])(sid|auth|token|jwt)$/i),
  isSensitiveInResponse: named(
    /cookie|auth|key|token(?!s)|secret|passw|credential|session|account|organi[sz]ation|\borg\b|project|workspace|tenant|team|user|customer|email|subscription/,
  ),
} satisfies Record<string, NameTest>;

/** The names of headers, and of the fields that configure a model request. */
export const setting = {
  /** Its value is a credential, whatever it looks like. */
  isCredential: named(/authorization|password|api[-_]?key|cookie|connection_string|(access|auth)[-_]?token/i),
  /** An object in which any value may be a credential. */
  holdsCredentials: named(/(headers|secrets|credentials)$|^env$/i),
} satisfies Record<string, NameTest>;

/** The names of fields in a tool's data, where a field called `key` is seldom a secret. */
export const field = {
  /** The last word says what a field holds, so `secretary` and `authorization_status` are data. */
  isCredential: named(
    /(authorization|passw(or)?d|passphrase|secret|cookie|connection_?string|(api|access|private|secret|session|signing|encryption|master|admin|auth|license)[-_]?key|(access|auth|refresh|id|session|bearer)[-_]?token)s?([-_]?(value|string|hash|confirm(ation)?|new|old|\d+))?$|^(jwt|pwd|(client_)?assertion|(device|auth)_code|code_verifier)$/i,
  ),
  /** These may also hold a word or a path, as in `authorization: "approved"` and `pwd: "/srv"`. */
  mayHoldWords: named(/(authorization|cookie|assertion|pwd)s?$/i),
  /** Its value is data, unless a request uses it as a credential. */
  isOrdinary: named(/(key|signature)\d*$/i),
  /** Its value is a credential in a URL's query or in a request for a token, if it looks generated. */
  isLoginParameter: named(/^((authorization_?)?code|app_?id|session(_?id)?|sid)$/i),
  /** A provider's signature or encrypted reasoning. A pattern could match inside it only by chance. */
  isOpaque: (name: string, value: string): boolean =>
    value.length >= (name === "data" ? 200 : 40) &&
    /^(signature|thought_?signature|encrypted_(content|index)|redactedContent|data)$/i.test(name) &&
    /^[\w+/-]+=*$/.test(value),
  holdsCredentials: named(/(credentials?|secrets|^auth)$/i),
  /** Inside an object such as `credentials`, a field with this name is a credential whatever its value looks like. */
  isCredentialInHolder: named(/^(pin|pw|pass|key|token)$/i),
  /** A number under any other name, such as `cookies`, is a count. */
  mayHoldNumber: named(/pass|pw|pin|secret|key|token/i),
  /** A known secret that is also an ordinary word, such as `sunshine`, is redacted in a field with this name. */
  isPin: named(/(^|_)(pin|pw|passphrase)$/i),
} satisfies Record<string, (name: string, value: string) => boolean>;

/** The pattern for a field in which a login's response hands out a token. */
export const LOGIN_TOKEN = "(((access|id|refresh|auth|session|bearer)[_-]?)?token|jwt)";

/** Finds the values of the credentials in a connection string, such as `Server=db;Password=…`. */
export const IN_CONNECTION_STRING: RegExp = /(?<=(?:password|pwd|key)=)[^;\s]+/gi;
