const ENGLISH = `a about after again all also am an and any anything are as at be because been before being but by can
  could d did didn do does doesn doing don for from get got had has have having he her here him his how i if in into is
  isn it its just ll m many me much my need no not of on or our re s shall she should so some something t than that the
  their them then there these they this those to too us ve very was wasn we were what when where whether which while
  who whom whose why will with would you your`;

const CHINESE = `的 了 吗 呢 吧 啊 是 在 有 和 与 我 你 他 她 它 们 我们 你们 他们 我的 你的 这 那 这个 那个 个 什么 什么时候 时候 怎么
  怎样 怎么样 如何 哪 哪里 哪儿 哪个 在哪 多少 几 谁 为什么 要 会 能 可以 就 都 也 还 把 被 给 请 过 得 嗎 們 我們 這 這個 個 什麼 時候 怎麼 哪裡`;

const JAPANESE = `私 何 誰 いつ どこ だれ なに なん なぜ どう どの どれ どんな いくら これ それ あれ この その あの こと もの から まで より
  です でした ます ました ますか する した して しま ある あり いる いい ない なる って ので のに には では とは たら れる られる ください`;

const COMMON = new Set(`${ENGLISH} ${CHINESE} ${JAPANESE}`.split(/\s+/));

/** Whether a folded word says next to nothing about what is sought. A lone hiragana is a particle or an ending. */
export const isCommon = (word: string) => COMMON.has(word) || /^\p{Script=Hiragana}$/u.test(word);
