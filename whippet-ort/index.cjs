module.exports = require('whippet-ml/ort');
