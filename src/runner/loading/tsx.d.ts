// tsx ships its module hooks without types.
declare module "tsx/esm" {
  import type { InitializeHook, LoadHook, ResolveHook } from "node:module";

  export const initialize: InitializeHook;
  export const resolve: ResolveHook;
  export const load: LoadHook;
}
