declare module "*.css";

/** Made by scripts/build.js from src/views/<view>/index.tsx. */
declare module "virtual:views" {
  const views: import("./registry").View[];
  export default views;
}
