export interface ChannelTables {
  channels: { name: string; transport: string; config_json: string; identity: string | null; is_scratch: number };
  channel_state: { channel: string; key: string; value_json: string };
}
