import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { api } from "../../../api/client.ts";
import { useApi } from "../../../api/hooks.ts";
import type { Draft } from "./draft.ts";
import { encode } from "./kept-files.ts";

const LONGEST_MS = 10 * 60_000;

/** Resolves when the recorder has been stopped, and then lets go of the microphone. */
function record(recorder: MediaRecorder): Promise<File> {
  return new Promise((resolve) => {
    const limit = setTimeout(() => recorder.stop(), LONGEST_MS);
    recorder.ondataavailable = ({ data }) => {
      clearTimeout(limit);
      for (const track of recorder.stream.getTracks()) track.stop();
      const [, format = "webm"] = /\/(\w+)/.exec(data.type) ?? [];
      resolve(new File([data], `dictation.${format === "mp4" ? "m4a" : format}`, { type: `audio/${format}` }));
    };
    recorder.start();
  });
}

/** Records speech, and adds its words to the draft. */
export function useDictation(draft: Draft) {
  const hasServer = useApi("/api/dictation", { staleTime: 60_000 }).data?.available;
  const recorder = useRef<MediaRecorder>(undefined);
  const [isRecording, setRecording] = useState(false);
  useEffect(() => () => recorder.current?.stop(), []);

  const { mutate, isPending, error } = useMutation({
    async mutationFn() {
      const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => {
        throw new Error("The browser gives Tandem no microphone. Allow it in the settings for this site.");
      });
      recorder.current = new MediaRecorder(stream, { audioBitsPerSecond: 48_000 });
      setRecording(true);
      const file = await record(recorder.current);
      setRecording(false);
      const { text } = await api("POST", "/api/dictation", { body: { file: await encode(file) } }).catch(
        (error: Error) => {
          draft.attach([file]);
          throw new Error(`${error.message} The recording is attached, to be sent as a voice note.`);
        },
      );
      if (!text) throw new Error("No words were heard.");
      draft.append(text);
    },
  });

  return {
    ...{ isRecording, error, isTranscribing: isPending && !isRecording },
    isAvailable: Boolean(hasServer && navigator.mediaDevices),
    toggle: () => (isRecording ? recorder.current?.stop() : mutate()),
  };
}
