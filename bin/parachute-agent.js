#!/usr/bin/env node
import { launch } from "./launcher/launch.js";

launch(["serve", ...process.argv.slice(2)]);
