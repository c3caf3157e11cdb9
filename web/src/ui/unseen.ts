/** Characters that show as nothing, or that reorder their neighbours. The one that makes a symbol an emoji can be seen. */
const UNSEEN =
  /((?![\n\t]|(?<=\p{Extended_Pictographic})\uFE0F)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/gu;

const spell = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;

export const spelledOut = (text: string) => text.replace(UNSEEN, spell);

/** For a name, in which line breaks and tabs are spelled out too. */
export const spelledOutLine = (text: string) => spelledOut(text).replace(/[\n\t]/g, spell);

/** The text in parts, of which every second one is a character that cannot be seen. */
export const aroundUnseen = (text: string) => text.split(UNSEEN);
