// Runs before each test file, so that no scenario in its process finds a key or a base URL of the shell's.
const KEPT = /^(PATH|HOME|TMPDIR|NODE_ENV|CHROMIUM|VITEST.*|AGENTLAB_REQUIRE_BROWSER|AGENTLAB_TEST_KILLS)$/;

for (const name of Object.keys(process.env)) if (!KEPT.test(name)) delete process.env[name];
