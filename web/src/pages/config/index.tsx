import { Card, Page } from "../../ui/page.tsx";
import { Variables } from "../agents/secrets.tsx";
import { Channels } from "./channels.tsx";
import { Clients } from "./clients.tsx";
import { Credentials } from "./credentials.tsx";
import { Disk } from "./disk.tsx";
import { Doctor } from "./doctor.tsx";
import { Log } from "./log.tsx";
import { Original } from "./original.tsx";
import { Phone } from "./phone.tsx";
import { Prices } from "./prices.tsx";
import { Limits } from "./settings.tsx";
import { Password, SignIns } from "./sign-ins.tsx";
import { Speech } from "./speech.tsx";
import { Tokens } from "./tokens.tsx";
import { Transfer } from "./transfer.tsx";
import { Upkeep } from "./upkeep.tsx";
import { Vaults } from "./vaults.tsx";

export function ConfigPage() {
  return (
    <Page title="Config" lead="What holds for all agents, and who may come in.">
      <Original />
      <Credentials />
      <Channels />
      <Speech />
      <Vaults />
      <Limits />
      <Prices />
      <Card anchor="secrets" title="Shared secrets">
        <Variables />
      </Card>
      <Phone />
      <Password />
      <SignIns />
      <Card title="Connected programs">
        <Clients />
      </Card>
      <Tokens />
      <Transfer />
      <Upkeep />
      <Disk />
      <Doctor />
      <Log />
    </Page>
  );
}
