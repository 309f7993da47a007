// What scripts/build.js makes of the files in templates/.

declare module "*.hbs" {
  const precompiled: TemplateSpecification;
  export default precompiled;
}

declare module "*?all" {
  /** Every template of the folder, by its file name without `.hbs`. */
  const precompiled: Record<string, TemplateSpecification>;
  export default precompiled;
}

declare module "*?bundle" {
  const text: string;
  export default text;
  /** Of the text, in base64. */
  export const sha256: string;
}

declare module "handlebars/lib/handlebars.runtime.js" {
  const runtime: typeof import("handlebars");
  export default runtime;
}
