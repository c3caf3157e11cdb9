#!/usr/bin/env node
import { launch } from "./launcher/launch.js";

launch(["bridge", ...process.argv.slice(2)]);
