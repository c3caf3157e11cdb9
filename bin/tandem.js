#!/usr/bin/env node
import { launch } from "./launcher/launch.js";

launch(process.argv.slice(2));
