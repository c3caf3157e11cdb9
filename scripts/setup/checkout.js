import { provideNode } from "../../bin/launcher/launch.js";
import { ensureBuild } from "./build.js";
import { ensureDependencies } from "./dependencies.js";

/**
 * Provides Node, the packages and the build.
 * @param {string} root
 * @returns {Promise<string>} The path of that Node.
 */
export async function setUpCheckout(root) {
  const node = await provideNode();
  await ensureDependencies(root, node);
  await ensureBuild(root, node);
  return node;
}
